"""The versions of dagcue.toml in a trial, and the restarts that change which one each replica has.

The newer file adds the team `added` and its source. The first replica always has that file, so no replica is
ever entitled to refuse the team's work. Both files have the team `restored`, except while it is removed.
"""

import random
from collections.abc import Sequence

from benchmarks.faults.fleet import Fleet
from benchmarks.faults.workload import EVENTS_TO_COUNT, Key
from sandbox.tether import SandboxError, wait_until

_KEYS_A_REMOVAL = 5


def _team(name: str, events: str) -> str:
    return f'[teams.{name}]\ndags = ["*"]\nsources = ["*"]\nevents = ["{events}"]\n'


def sql_source(name: str, url: str) -> str:
    return f'[sources.{name}]\ntype = "sql"\nurl = "{url}"\n'


class Configurations:
    """Writes each replica's dagcue.toml. `bases` holds what each one's file always says."""

    def __init__(self, fleet: Fleet, bases: Sequence[str], ledger_url: str) -> None:
        self._fleet, self._bases, self._ledger_url = fleet, bases, ledger_url
        self._with_older: set[int] = set()
        # The decisions that the events sent by `remove_and_restore` should lead to.
        self.expected: set[Key] = set()

    def start_alike(self) -> None:
        for number in range(len(self._bases)):
            self._write(number, older=False)
        self._fleet.await_ready(len(self._bases))

    def start_mid_rollout(self) -> None:
        """Starts every replica with the older file, and then restarts the first with the newer."""
        for number in range(len(self._bases)):
            self._write(number, older=True)
        self._fleet.await_ready(len(self._bases))
        self._with_older = set(range(1, len(self._bases)))
        self._restart(0, older=False)

    def swap_one(self, chance: random.Random) -> None:
        """Restarts a replica other than the first, with whichever file it does not have."""
        number = chance.randrange(1, len(self._bases))
        self._with_older ^= {number}
        older = number in self._with_older
        self._fleet.done[f"restarted with the {'older' if older else 'newer'} dagcue.toml"] += 1
        self._restart(number, older=older)

    def remove_and_restore(self) -> None:
        """Removes a team from every replica and restores it. All its events but the last come meanwhile."""
        if not self._earlier_work_has_launched():
            return
        self._fleet.done["team removed and restored"] += 1
        keys = [f"k{len(self.expected) + n}" for n in range(_KEYS_A_REMOVAL)]
        for number in range(len(self._bases)):
            self._restart(number, older=False, with_restored=False)
        self._send(keys, range(1, EVENTS_TO_COUNT))
        for number in range(len(self._bases)):
            self._restart(number, older=number in self._with_older)
        self._send(keys, [EVENTS_TO_COUNT])
        self.expected |= {("restored", key) for key in keys}

    def _earlier_work_has_launched(self) -> bool:
        """Waits for that, because a team's removal rightly fails its open decisions.

        If they never launch, the team stays, and the verdict reports them.
        """

        def has_launched() -> bool:
            states = [each["state"] for each in self._fleet.decisions("rule=restored")]
            return len(states) >= len(self.expected) and not {"waiting", "ready"} & set(states)

        try:
            return wait_until(has_launched, "the restored team's launches", 60)
        except SandboxError:
            return False

    def _send(self, keys: Sequence[str], numbers: Sequence[int]) -> None:
        events = [{"type": "restored", "id": f"{key}-{n}", "partition": key} for key in keys for n in numbers]
        self._fleet.request_until_answered("POST", "/v1/events", events)

    def _restart(self, number: int, *, older: bool, with_restored: bool = True) -> None:
        self._write(number, older=older, with_restored=with_restored)
        self._fleet.restart(number)

    def _write(self, number: int, *, older: bool, with_restored: bool = True) -> None:
        text = self._bases[number] + _team("default", "*")
        if with_restored:
            text += _team("restored", "restored")
        if not older:
            text += _team("added", "added") + sql_source("ledger", self._ledger_url)
        # A replica that is just starting must not read half a file.
        draft = self._fleet.replicas[number].folder / "draft.toml"
        draft.write_text(text)
        draft.replace(draft.with_name("dagcue.toml"))
