# Follow another rule, and run again when it does: if a day is cleaned again, it is reported again.
name: rerun-on-correction
description: Publish the sales report after each cleaning of the day's orders.
timezone: Asia/Shanghai
conditions:
  - {name: cleaned, type: rule, rule: daily-cleaning}
corrections: {action: rerun, window: 7d}
launch:
  dag: sales_report
  conf: {day: "{{ partition.key }}", revision: "{{ attempt }}"}
