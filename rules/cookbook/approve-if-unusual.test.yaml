test: Only a day that is far from the usual needs an approval
start: 2027-03-02T00:00:00Z
steps:
  - observe: {rule: approve-if-unusual, condition: total, value: 100}
  - observe: {rule: approve-if-unusual, condition: total, partition: 2027-03-04, value: 140}
  - observe: {rule: approve-if-unusual, condition: total, partition: 2027-03-05, value: 141}
  - until: 2027-03-06T12:00:00Z
  - expect: {rule: approve-if-unusual, partition: 2027-03-04, state: launched}
  - expect: {rule: approve-if-unusual, partition: 2027-03-05, state: waiting, alerts: [approval_needed]}
  - approve: {rule: approve-if-unusual, partition: 2027-03-05}
  - expect: {rule: approve-if-unusual, partition: 2027-03-05, state: launched, runs: 1}
