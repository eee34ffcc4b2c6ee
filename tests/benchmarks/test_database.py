"""The benchmarks read and write a few tables directly, so a change to the schema could mislead them."""

from benchmarks.speed.bench import Bench, fake_airflow
from benchmarks.speed.database import SEEDS
from benchmarks.speed.service import NEVER, event, rule
from sandbox.tether import wait_until


def test_what_the_benchmarks_read_and_seed_agrees_with_the_api():
    with fake_airflow() as airflow, Bench("sqlite").dagcue(airflow.settings(), poll="1s") as dagcue:
        database = dagcue.database
        dagcue.save([rule("done", event("done")), rule("waits", event("waits", min=NEVER))])
        dagcue.send([{"type": "done"}] * SEEDS)
        wait_until(lambda: database.decisions("succeeded") == SEEDS, "the seeds", 60, 0.05)
        database.multiply_history(2 * SEEDS)
        assert len(dagcue.api("GET", "/v1/decisions?state=succeeded")["items"]) == 3 * SEEDS
        assert database.decided() == database.matches("done") == 3 * SEEDS

        dagcue.send([{"type": "waits", "id": f"e{n}", "partition": f"k{n % 2}"} for n in range(5)])
        wait_until(lambda: database.events_counted() == 5, "the events", 60, 0.05)
        assert database.checked() == 3 * SEEDS + 2
