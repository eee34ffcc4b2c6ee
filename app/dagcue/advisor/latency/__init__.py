"""`dagcue latency`: shows where the time of a DAG's recent runs went."""
