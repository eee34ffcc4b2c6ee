"""Records the dagcue of this checkout as a release: `python -m tests.release.record v3`.

It needs PostgreSQL's programs. The new folder beside this file is never edited afterwards, and holds:

- `sqlite.sql` and `postgresql.sql`, the databases that `story.begin` left;
- `dagcue.toml`, the operator's file that it ran with;
- `world.json`, the time, Airflow's DAGs and runs, and a token and a session;
- `replies.json`, what the API said of that data;
- `ending.json`, what came of the work when the release itself carried it on;
- `surface.txt`, all that a program may depend on.
"""

import json
import logging
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import structlog

from sandbox.postgres import Postgres
from tests.release import story
from tests.release.stage import HERE, Stage, dump, kind_of, reopened
from tests.release.surface import surface

_RUN_FIELDS = ("dag_id", "dag_run_id", "state", "logical_date", "queued_at", "start_date", "end_date")


def record(release, scratch, postgres):
    """Writes every file of a release into that folder."""

    def each_database():
        folders = [Path(mkdtemp(dir=scratch)) for _ in range(2)]
        return zip(folders, [f"sqlite:///{folders[0]}/dagcue.db", postgres.create_database()], strict=True)

    (release / "dagcue.toml").write_text(story.CONFIG, encoding="utf-8")
    worlds, replies = zip(*(_begin(release, *each) for each in each_database()), strict=True)
    _write(release / "world.json", *worlds)
    _write(release / "replies.json", *replies)
    _write(release / "ending.json", *(_end(release, *each) for each in each_database()))
    (release / "surface.txt").write_text("\n".join(surface(scratch)) + "\n", encoding="utf-8")


def _begin(release, folder, database_url):
    with Stage(folder, database_url) as stage:
        stage.clock.set(story.START)
        stage.start(release / "dagcue.toml")
        credentials = story.begin(stage)
        world = {
            "now": stage.clock.now.isoformat(),
            **credentials,
            "dags": [{"dag": name, "paused": name in story.PAUSED_DAGS} for name in story.STORED],
            "runs": [{name: run[name] for name in _RUN_FIELDS} for run in stage.airflow.runs()],
        }
        replies = story.ask(stage.dagcue)
        (release / f"{kind_of(database_url)}.sql").write_text(dump(database_url), encoding="utf-8")
    return world, replies


def _end(release, folder, database_url):
    with reopened(release, folder, database_url) as stage:
        story.carry_on(stage)
        return story.ending(stage)


def _write(path, on_sqlite, on_postgresql):
    """Writes what both databases gave as JSON, with a line for each item of a list."""
    one, other = _lines(on_sqlite), _lines(on_postgresql)
    for pair in zip(one.splitlines(), other.splitlines(), strict=False):
        if pair[0] != pair[1]:
            sys.exit("\n".join([f"SQLite and PostgreSQL must give the same {path.name}, but gave:", *pair]))
    path.write_text(one, encoding="utf-8")


def _lines(document):
    def compact(value):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def spread(value):
        return "[\n" + ",\n".join(map(compact, value)) + "\n]" if isinstance(value, list) else compact(value)

    return "{\n" + ",\n".join(f"{compact(key)}:{spread(value)}" for key, value in document.items()) + "\n}\n"


def main(arguments):
    if len(arguments) != 1 or not re.fullmatch(r"v[\d.]+", arguments[0]):
        sys.exit("Name the release, as in: python -m tests.release.record v3")
    target = HERE / arguments[0]
    if target.exists():
        sys.exit(f"{target.name} is recorded already. A release is recorded once, by its own code.")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with TemporaryDirectory() as scratch, TemporaryDirectory() as draft, Postgres() as postgres:
        record(Path(draft), Path(scratch), postgres)
        target.mkdir()
        for file in Path(draft).iterdir():
            shutil.copy(file, target)


if __name__ == "__main__":
    main(sys.argv[1:])
