# Wait for every region, but not past 09:00. Then launch with what has come, and tell the DAG what is missing.
name: go-without-stragglers
description: Forecast stock from all regions, or at 09:00 from those that have reported.
schedule: {cron: "0 6 * * *"}
partition: {grain: day, offset: -1}
conditions:
  - {name: east, type: event, event: stock.counted, where: data.region == 'east'}
  - {name: west, type: event, event: stock.counted, where: data.region == 'west'}
  - {name: north, type: event, event: stock.counted, where: data.region == 'north'}
  # A guard still applies after the timeout, so the decision fails if no region has reported.
  - {name: anyone, type: event, event: stock.counted, otherwise: fail}
wait: {timeout: 3h, on_timeout: launch}
launch:
  dag: forecast_stock
  conf: {day: "{{ partition.key }}", without: "{{ missing }}"}
