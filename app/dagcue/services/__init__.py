"""dagcue's use cases. Each opens its own transactions, and holds none across a network call.

To learn how an event becomes an Airflow run, read these modules in order:

    1. events.ingest        stores the event.
    2. events.route         matches it to the rules that wait on it.
    3. decisions.on_input   opens or wakes the decision for its partition.
    4. decisions.check      evaluates the decision's conditions, until it is ready.
    5. runs.admit           lets the ready decision through if every limit has room.
    6. runs.launch          hands it to a thread to be sent, and stores the outcome.
    7. runs.send            makes the calls to Airflow.
    8. runs.follow          polls the run until it ends.

Step 1 runs in the request. The others run in the loops of `dagcue.worker`.
"""
