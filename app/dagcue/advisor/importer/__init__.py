"""`dagcue import`, which drafts rules from the schedules and sensors of DAG files.

`static` finds the DAGs in a file without running it, and `loaded` by running it. Both give the model in
`values`. Then `estate` works out what starts each DAG, with `schedules` and `links`, and `drafts`
builds its rules with the translators in `sensors`. `ledger` and `summary` account for each task that waits,
checks or triggers. `run` ties these steps together.
"""
