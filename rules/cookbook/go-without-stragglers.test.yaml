test: At nine it goes without the north, and on a day with no region it fails
start: 2027-03-02T00:00:00Z
steps:
  - emit: {type: stock.counted, partition: 2027-03-01, data: {region: east}}
  - emit: {type: stock.counted, partition: 2027-03-01, data: {region: west}}
  - until: 2027-03-02T08:59:00Z
  - expect: {rule: go-without-stragglers, partition: 2027-03-01, state: waiting}
  - wait: 1m
  - expect: {rule: go-without-stragglers, partition: 2027-03-01, state: launched, conf: {without: [north]}}
  - wait: 1d
  - expect: {rule: go-without-stragglers, partition: 2027-03-02, state: failed, reason: condition_failed}
