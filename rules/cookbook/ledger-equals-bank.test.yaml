test: A cent's difference fails Thursday, and Friday is posted on Monday
start: 2027-03-05T00:00:00Z
steps:
  - observe: {rule: ledger-equals-bank, condition: ledger, value: 100.10}
  - observe: {rule: ledger-equals-bank, condition: bank, body: {total: 100.11}}
  - until: 2027-03-05T07:00:00-05:00
  - expect: {rule: ledger-equals-bank, partition: 2027-03-04, state: failed, alerts: [failed]}
  - observe: {rule: ledger-equals-bank, condition: bank, body: {total: 100.10}}
  - wait: 2d
  - expect: {rule: ledger-equals-bank, partition: 2027-03-05, state: none}
  - wait: 1d
  - expect: {rule: ledger-equals-bank, partition: 2027-03-05, state: launched}
