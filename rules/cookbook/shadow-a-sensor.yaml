# Run a rule beside the sensor that it will replace. It decides and records as usual, and launches nothing.
# Once the two agree, remove the sensor and the schedule from the DAG, and then remove `shadow` here.
name: shadow-a-sensor
description: Would refresh prices once the day's rates have landed.
shadow: true
schedule: {cron: "30 4 * * *"}
conditions:
  - name: rates
    type: file
    source: landing
    path: "rates/{{ format_date(partition.start, '%Y%m%d') }}.csv"
    measure: bytes
wait: {every: 5m, timeout: 6h}
launch:
  dag: refresh_prices
  conf: {day: "{{ partition.key }}"}
