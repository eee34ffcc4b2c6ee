test: A day that is cleaned again is reported again
start: 2027-03-01T00:00:00Z
steps:
  - observe: {rule: daily-cleaning, condition: rows, value: 120000}
  - emit: {type: orders.loaded, partition: 2027-03-01}
  - wait: 1d
  - finish: {rule: daily-cleaning, partition: 2027-03-01}
  - finish: {rule: rerun-on-correction, partition: 2027-03-01}
  - retry: {rule: daily-cleaning, partition: 2027-03-01}
  - finish: {rule: daily-cleaning, partition: 2027-03-01}
  - expect: {rule: rerun-on-correction, partition: 2027-03-01, runs: 2, conf: {revision: 2}}
