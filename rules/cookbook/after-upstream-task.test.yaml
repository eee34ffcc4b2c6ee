test: The task's success launches its day, and a failed run is tried once more
start: 2027-03-02T00:00:00Z
steps:
  - observe: {rule: after-upstream-task, condition: customers, partition: 2027-03-01, value: 1}
  - expect: {rule: after-upstream-task, partition: 2027-03-01, state: launched, conf: {day: 2027-03-01}}
  - finish: {rule: after-upstream-task, state: failed}
  - wait: 9m
  - expect: {rule: after-upstream-task, state: failed, runs: 1}
  - wait: 1m
  - expect: {rule: after-upstream-task, state: launched, attempt: 2, runs: 2}
