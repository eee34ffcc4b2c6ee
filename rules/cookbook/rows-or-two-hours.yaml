# Process new rows when 10,000 have piled up, or two hours after the last run, whichever comes first.
# Every tick opens a decision. Most are skipped, which costs Airflow nothing.
name: rows-or-two-hours
description: Process clicks in batches that are neither tiny nor stale.
schedule: {cron: "*/15 * * * *"}
partition: {grain: tick}
params:
  batch: {value: 10000, min: 100, max: 1000000, label: Rows worth a run}
conditions:
  - name: backlog
    type: sql
    source: warehouse
    query: SELECT count(*) FROM clicks WHERE processed = 0
    expect: >-
      value >= params.batch
      or value > 0 and (last_success.at is null or seconds_between(last_success.at, partition.end) >= 2 * 3600)
    otherwise: skip
launch:
  dag: process_clicks
  conf: {rows: "{{ backlog.value }}"}
  # The rows that a run is still working on must not start a second one.
  max_running: 1
  when_busy: skip
