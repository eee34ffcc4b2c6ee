test: It runs on 10,000 rows, or on fewer once two hours have passed
start: 2027-03-01T00:01:00Z
steps:
  - observe: {rule: rows-or-two-hours, condition: backlog, value: 10000}
  - until: 2027-03-01T00:15:00Z
  - finish: {rule: rows-or-two-hours}
  - observe: {rule: rows-or-two-hours, condition: backlog, value: 9999}
  - until: 2027-03-01T02:00:00Z
  - expect: {rule: rows-or-two-hours, state: skipped}
  - wait: 15m
  - expect: {rule: rows-or-two-hours, state: launched, conf: {rows: 9999}}
