# Each night, clean yesterday's orders once they are loaded, and skip a night that has too few.
# If the warehouse cannot be read, that does not count as zero orders: the decision waits, and says why.
name: daily-cleaning
description: Clean yesterday's orders once they are loaded, unless there are too few.
timezone: Asia/Shanghai
schedule: {cron: "0 2 * * *"}
partition: {grain: day, offset: -1}
params:
  # An analyst may change this number, within its bounds, and nothing else.
  min_rows: {value: 100000, min: 1000, max: 1000000, label: Fewest orders worth cleaning}
conditions:
  - {name: loaded, type: event, event: orders.loaded}
  # A condition that skips is a guard. It is read only after the event, so a partial load is never counted.
  - name: rows
    type: row_count
    source: warehouse
    table: orders
    partition_column: order_date
    min: "{{ params.min_rows }}"
    otherwise: skip
wait: {every: 10s, timeout: 6h}
launch:
  dag: etl_cleaning
  conf: {day: "{{ partition.key }}", rows: "{{ rows.value }}"}
