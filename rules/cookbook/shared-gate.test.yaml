test: The gate succeeds with no run once both inputs are in, and only then does its rule launch
start: 2027-03-02T00:00:00Z
steps:
  - observe: {rule: shared-gate, condition: customers, partition: 2027-03-01, value: 1}
  - expect: {rule: shared-gate, partition: 2027-03-01, state: waiting}
  - expect: {rule: after-shared-gate, partition: 2027-03-01, runs: 0}
  - emit: {type: stock.counted, partition: 2027-03-01}
  - expect: {rule: shared-gate, state: succeeded, reason: conditions_met, runs: 0}
  - expect: {rule: after-shared-gate, state: launched, conf: {day: 2027-03-01}}
