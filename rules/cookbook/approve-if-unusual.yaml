# Launch on an ordinary day, and ask for approval on an unusual one. A group is met when any member is.
name: approve-if-unusual
description: Pay yesterday's refunds, with an approval if their sum is far from the usual.
schedule: {cron: "0 8 * * *"}
partition: {grain: day, offset: -1}
conditions:
  - name: cleared
    type: group
    of:
      - name: total
        type: sql
        source: warehouse
        query: SELECT sum(amount) FROM refunds WHERE refund_date = :partition
        usual: {within: 40%, last: 7}
      - {name: sign_off, type: approval}
wait: {every: 15m, timeout: 3d}
launch:
  dag: pay_refunds
  conf: {day: "{{ partition.key }}"}
