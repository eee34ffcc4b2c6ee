test: A thin night is skipped, and a full one launches once
start: 2027-03-01T00:00:00Z
steps:
  - observe: {rule: daily-cleaning, condition: rows, value: 99999}
  - emit: {type: orders.loaded, partition: 2027-03-01}
  - wait: 1d
  - expect: {rule: daily-cleaning, partition: 2027-03-01, state: skipped, reason: condition_unmet, runs: 0}
  - observe: {rule: daily-cleaning, condition: rows, value: 100000}
  - emit: {type: orders.loaded, partition: 2027-03-02}
  - wait: 1d
  - expect: {rule: daily-cleaning, partition: 2027-03-02, state: launched, runs: 1, conf: {rows: 100000}}
  - finish: {rule: daily-cleaning, partition: 2027-03-02, state: failed}
  - expect: {rule: daily-cleaning, partition: 2027-03-02, state: failed, alerts: [failed]}
---
test: A warehouse that cannot be read is not taken for an empty one
start: 2027-03-01T00:00:00Z
steps:
  - observe: {rule: daily-cleaning, condition: rows, unknown: true}
  - emit: {type: orders.loaded, partition: 2027-03-01}
  - until: 2027-03-02T07:00:00+08:00
  - expect: {rule: daily-cleaning, partition: 2027-03-01, state: waiting, reason: condition_unknown}
  - observe: {rule: daily-cleaning, condition: rows, value: 120000}
  - wait: 5m
  - expect: {rule: daily-cleaning, partition: 2027-03-01, state: launched}
