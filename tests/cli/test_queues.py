import pytest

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
