import json
import subprocess
import sys

import pytest

from sandbox.tether import free_port
from tests.support.queues import deliver, idle_queues


@pytest.fixture
def dagcue(start):
    return start(queues=idle_queues("orders"))


def test_dead_letters_are_listed_replayed_and_discarded(cli, dagcue):
    deliver(dagcue, "orders", a=b"\x1b[31mnot json", b=b"{}")
    assert cli("queues").ok().rows[1].startswith("orders sqs - 2027-03-01")
    listed = cli("dead-letters", "list", "orders").ok().out
    assert ("not valid JSON" in listed, "\x1b" in listed) == (True, False)
    assert "2 still cannot be read" in cli("dead-letters", "replay", "orders").exits(1).err
    cli("dead-letters", "discard", "orders").exits(2)
    assert cli("dead-letters", "discard", "orders", 1).ok().out == "Discarded 1 dead letter.\n"
    assert cli("dead-letters", "discard", "orders", "--all", "--json").ok().json == {"discarded": 1}
    assert cli("queues", "--json").ok().json["items"][0]["dead_letters"] == 0


@pytest.mark.heavy
def test_check_names_a_dead_broker_and_keeps_its_logs_out_of_the_json(offline, write):
    options = f'"bootstrap.servers" = "127.0.0.1:{free_port()}", "group.id" = "g"'
    write("dagcue.toml", f'[queues.k]\ntype = "kafka"\ntopics = ["t"]\noptions = {{{options}}}\n')
    ran = subprocess.run(
        [sys.executable, "-m", "dagcue", "check", "--json"], capture_output=True, check=False
    )
    assert "Connection refused" in json.loads(ran.stdout)["items"][-1]["detail"]
    assert b"kafka_log" in ran.stderr
