test: June closes on the third working day of July, after the holiday and the approval
start: 2027-07-01T00:00:00Z
steps:
  # Independence Day is a Sunday, and is observed on Monday the 5th.
  - until: 2027-07-06T08:59:00-04:00
  - expect: {rule: month-end-close, state: none}
  - wait: 2d
  - expect: {rule: month-end-close, partition: 2027-06, state: waiting, alerts: [approval_needed]}
  - approve: {rule: month-end-close, partition: 2027-06, by: controller}
  - expect: {rule: month-end-close, partition: 2027-06, state: launched, conf: {month: 2027-06}}
