# Launch one run for each batch, however often the sender announces it, and only one run at a time.
name: one-run-per-batch
description: Load each supplier batch once, and a large one with the bulk loader.
# The key is the event's partition or, if it has none, its id.
partition: {grain: key}
conditions:
  - {name: batch, type: event, event: batch.ready}
launch:
  dag: load_batch
  conf: {batch: "{{ partition.key }}"}
  branches:
    - {when: "default(batch.data.rows, 0) > 1000000", dag: load_batch_in_bulk}
  max_running: 1
