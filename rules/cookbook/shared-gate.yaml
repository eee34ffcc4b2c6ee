# A rule with no launch is a gate: it succeeds when its conditions hold, and runs nothing.
# Say once what "the day's inputs are in" means, and let any number of rules or tasks wait for that.
name: shared-gate
description: The day's customers are loaded, and stock has been counted.
conditions:
  - {name: customers, type: dag, dag: ingest_customers}
  - {name: stock, type: event, event: stock.counted}
# Each region sends a count, and those that come after the first change nothing here.
corrections: {action: ignore}
---
name: after-shared-gate
description: Score the customers once the day's inputs are in.
conditions:
  - {name: inputs, type: rule, rule: shared-gate}
launch:
  dag: score_customers
  conf: {day: "{{ partition.key }}"}
