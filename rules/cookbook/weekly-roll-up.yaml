# Wait for all seven days of a daily rule. A day that the daily rule skipped does not hold the week back.
name: weekly-roll-up
description: Sum up last week once each of its days has been cleaned.
timezone: Asia/Shanghai
schedule: {cron: "0 6 * * mon"}
partition: {grain: week, offset: -1}
conditions:
  - {name: days, type: rule, rule: daily-cleaning}
launch:
  dag: weekly_report
  conf: {week_of: "{{ partition.key }}"}
