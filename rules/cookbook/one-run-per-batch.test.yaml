test: Each batch runs once and in turn, and a large one goes to the bulk loader
start: 2027-03-01T00:00:00Z
steps:
  - emit: [{type: batch.ready, partition: a}, {type: batch.ready, partition: a}]
  - emit: {type: batch.ready, partition: b, data: {rows: 2000000}}
  - wait: 6h
  - expect: {rule: one-run-per-batch, partition: a, dag: load_batch, runs: 1}
  - expect: {rule: one-run-per-batch, partition: b, state: ready, reason: busy, runs: 0}
  - finish: {rule: one-run-per-batch, partition: a}
  - expect: {rule: one-run-per-batch, partition: b, dag: load_batch_in_bulk, runs: 1}
