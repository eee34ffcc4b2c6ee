"""Benchmarks of whether an event costs more as the rules multiply, or as its partition fills."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from benchmarks.speed.bench import Bench, fake_airflow, in_parallel, in_turns
from benchmarks.speed.cpu import Cpu
from benchmarks.speed.results import Result, at_most
from benchmarks.speed.service import NEVER, Json, Service, event, rule

_ROUNDS = 4


@dataclass(eq=False)
class _Feed:
    """Sends one installation events that its waiting decisions count. `fields` gives those of the nth."""

    dagcue: Service
    fields: Callable[[int], Json]
    sent: int = field(default=0, init=False)

    def send(self, count: int, poll_seconds: float = 0.005) -> None:
        """Sends that many events, and returns once they have been routed and their decisions checked."""
        numbers = range(self.sent, self.sent + count)
        self.dagcue.send(
            [{"type": "loaded", "id": f"e{n}", "partition": "k", **self.fields(n)} for n in numbers]
        )
        self.sent += count
        self.dagcue.wait_for_count(self.sent, poll_seconds)


def _cpu_for_an_event(feeds: Sequence[_Feed], requests: int, size: int) -> list[Cpu]:
    """Returns the CPU that each side uses for an event. A request is sent only once the last is counted."""
    used = dict.fromkeys(feeds, Cpu())
    for feed in in_turns(feeds, _ROUNDS):
        before = feed.dagcue.cpu()
        for _ in range(requests):
            feed.send(size, 0.005 if size == 1 else 0.05)
        used[feed] += feed.dagcue.cpu() - before
    return [used[feed] / (_ROUNDS * requests * size) for feed in feeds]


def routing(bench: Bench) -> Iterator[Result]:
    """Compares few rules with many on one event type. The same ten rules want the events on both sides."""
    sizes = bench.size(100, 10), bench.size(10_000, 100)

    def prepare(feed: _Feed, size: int) -> None:
        # The numbers are spread so that the wanted rules are not all among the first.
        tables = [n * sizes[1] // size for n in range(size)]
        feed.dagcue.save(
            [rule(f"r{n}", event("loaded", where=f"data.table == 't{n}'", min=NEVER)) for n in tables]
        )
        feed.send(10, 0.25)
        feed.dagcue.settle()

    def fields(number: int) -> Json:
        nth_of_few = number % 10 * (sizes[0] // 10)
        return {"data": {"table": f"t{nth_of_few * sizes[1] // sizes[0]}"}}

    with (
        fake_airflow() as airflow,
        bench.dagcue(airflow.settings()) as small,
        bench.dagcue(airflow.settings()) as large,
    ):
        feeds = [_Feed(small, fields), _Feed(large, fields)]
        in_parallel(prepare, feeds, sizes)
        for how, requests, size in (
            ("one at a time", bench.size(40, 5), 1),
            ("in batches", bench.size(2, 1), bench.size(500, 50)),
        ):
            few, many = _cpu_for_an_event(feeds, requests, size)
            work = f"CPU for an event, {how}: {sizes[1]:,} rules that differ by an equality"
            yield at_most(2, work, many.total / few.total, str(many), f"{sizes[0]:,} rules: {few}")


def partition(bench: Bench) -> Iterator[Result]:
    """Compares a small partition with a large one, under a rule that takes its `sum` and its `latest`."""
    sizes = bench.size(1000), bench.size(100_000)
    conditions = [event("loaded", value="data.rows", combine=how, min=NEVER) for how in ("sum", "latest")]

    def prepare(feed: _Feed, size: int) -> None:
        feed.dagcue.save([rule("r", *conditions)])
        feed.send(size, 0.25)
        feed.dagcue.settle()

    with (
        fake_airflow() as airflow,
        bench.dagcue(airflow.settings()) as small,
        bench.dagcue(airflow.settings()) as large,
    ):
        feeds = [_Feed(dagcue, lambda _: {"data": {"rows": 1}}) for dagcue in (small, large)]
        in_parallel(prepare, feeds, sizes)
        few, many = _cpu_for_an_event(feeds, bench.size(25, 5), 1)
    work = f"CPU for one more event in a partition of {sizes[1]:,}"
    yield at_most(2, work, many.total / few.total, str(many), f"of {sizes[0]:,}: {few}")
