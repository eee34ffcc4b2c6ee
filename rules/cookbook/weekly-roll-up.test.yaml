test: The week waits for its last day, but not for those that were skipped
start: 2027-03-01T00:00:00Z
steps:
  - observe: {rule: daily-cleaning, condition: rows, value: 10}
  - observe: {rule: daily-cleaning, condition: rows, partition: 2027-03-07, value: 120000}
  - emit:
      - {type: orders.loaded, partition: 2027-03-01}
      - {type: orders.loaded, partition: 2027-03-02}
      - {type: orders.loaded, partition: 2027-03-03}
      - {type: orders.loaded, partition: 2027-03-04}
      - {type: orders.loaded, partition: 2027-03-05}
      - {type: orders.loaded, partition: 2027-03-06}
      - {type: orders.loaded, partition: 2027-03-07}
  - until: 2027-03-08T07:00:00+08:00
  - expect: {rule: weekly-roll-up, partition: 2027-03-01, state: waiting}
  - finish: {rule: daily-cleaning, partition: 2027-03-07}
  - expect: {rule: weekly-roll-up, partition: 2027-03-01, state: launched, conf: {week_of: 2027-03-01}}
