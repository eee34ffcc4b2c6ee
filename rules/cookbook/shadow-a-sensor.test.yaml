test: It waits for a file with content, and then launches nothing
start: 2027-03-02T00:00:00Z
steps:
  - observe: {rule: shadow-a-sensor, condition: rates, files: [{path: rates/20270302.csv, size: 0}]}
  - until: 2027-03-02T06:00:00Z
  - expect: {rule: shadow-a-sensor, partition: 2027-03-02, state: waiting}
  - observe: {rule: shadow-a-sensor, condition: rates, files: [{path: rates/20270302.csv, size: 900}]}
  - wait: 5m
  - expect: {rule: shadow-a-sensor, partition: 2027-03-02, state: skipped, reason: shadow, runs: 0}
