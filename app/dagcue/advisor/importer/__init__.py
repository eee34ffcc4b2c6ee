"""`dagcue import`, which drafts rules from the schedules and sensors of DAG files.

`static` finds the DAGs in a file without running it, and `loaded` by running it. Both give the model in
`values`. Then `timing` reads each one's schedule, `layout` proposes partitions for it,
and `draft` builds the rule with the translators in `sensors`. `run` ties these steps together.
"""
