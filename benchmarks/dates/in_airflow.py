"""Runs in Airflow's own Python, without dagcue. Works out each DAG's runs, and what its sensors ask for.

Usage: python in_airflow.py QUESTION.json ANSWER.json
"""

import __future__

import importlib
import json
import pkgutil
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain, islice, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import airflow
import pendulum
from airflow.timetables.base import TimeRestriction

IS_2 = airflow.__version__.startswith("2.")
DAG = pkgutil.resolve_name("airflow.models.dag.DAG" if IS_2 else "airflow.sdk.DAG")
SENSORS = "airflow.sensors" if IS_2 else "airflow.providers.standard.sensors"
MACROS = importlib.import_module("airflow.macros" if IS_2 else "airflow.sdk.execution_time.macros")
# A sensor's function gets only the imports that work with dates.
IMPORTABLE = ("datetime", "pendulum", "dateutil", "zoneinfo", "functools.partial", "airflow.timetables")
DAYS_IF_FREQUENT = 14
# This ends the runs of a timetable that does not advance, such as @continuous.
MOST_RUNS = 30_000
LISTED: dict[str, list[Any]] = {}

Context = dict[str, Any]


def decode(value: Any) -> Any:
    """Builds a value that `arguments` described. One that is not known becomes an object of no use."""
    match value:
        case list():
            return [decode(each) for each in value]
        case {"dict": entries}:
            return {name: decode(each) for name, each in entries.items()}
        case {"seconds": seconds}:
            return timedelta(seconds=seconds)
        case {"datetime": text, "in": zone}:
            return pendulum.parse(text, tz=decode(zone) or "UTC")
        case {"zone": zone}:
            return pendulum.timezone(zone)
        case {"import": name} if name.startswith(IMPORTABLE):
            return pkgutil.resolve_name(name)
        case {"call": name} if name.startswith(IMPORTABLE) or name.endswith("Timetable"):
            build = pkgutil.resolve_name(name) if name.startswith((*IMPORTABLE, "airflow.")) else object
            return build(*decode(value["args"]), **decode(value["kwargs"]))
        case {"source": source, "name": name}:
            scope, text = decode(value["scope"]), source if name else f"function = {source}"
            exec(compile(text, "<sensor>", "exec", __future__.annotations.compiler_flag), scope)
            return scope[name or "function"]
        case dict():
            return object()
    return value


def build_dag(args: dict[str, Any]) -> Any:
    names = [name for name in ("schedule", "schedule_interval", "timetable") if name in args]
    schedules = [each for name in names if (each := args.pop(name)) is not None]
    if names:
        args["schedule"] = schedules[0] if schedules else None
    params = args.pop("params", None)
    dag = DAG("checked", **{"start_date": pendulum.datetime(2020, 1, 1)} | args)
    return dag, params if isinstance(params, dict) else {}


def runs_of(dag: Any, start: datetime, end: datetime) -> tuple[list[Any], datetime]:
    """Returns the runs from well before `start` until after `end`, and the end of the days to compare.

    That end is sooner for a DAG that runs several times an hour.
    """
    timetable = dag.timetable
    if not IS_2:
        timetable = pkgutil.resolve_name("airflow.serialization.encoders.coerce_to_core_timetable")(timetable)
    earliest, latest = (each and pendulum.instance(each) for each in (dag.start_date, dag.end_date))
    is_delta = "Delta" in type(timetable).__name__
    # A timedelta that catches up counts from its start date. Any other schedule can begin at the present.
    runs = scheduled(timetable, TimeRestriction(earliest, latest, is_delta and dag.catchup))
    first = list(islice(runs, 3))
    margin, since = timedelta(days=31), earliest
    if len(first) == 3 and first[2].run_after - first[0].run_after < timedelta(hours=2):
        end, margin = min(end, start + timedelta(days=DAYS_IF_FREQUENT)), timedelta(days=1)
        if not is_delta:
            since = pendulum.instance(max(earliest, start - margin))
            first, runs = [], scheduled(timetable, TimeRestriction(since, latest, True))
    if is_delta and len(first) == 3:
        # Whole intervals are skipped, since the start date may be years back.
        origin, step = first[0].logical_date, (first[1].run_after - first[0].run_after).total_seconds()
        skipped = max(0, ((start - margin).timestamp() - origin.timestamp()) // step - 1)
        since = origin.add(seconds=skipped * step)
        first, runs = [], scheduled(timetable, TimeRestriction(since, latest, True))
    # Airflow is slow to list runs, and many DAGs share a schedule.
    key = repr((type(timetable), timetable.serialize(), first[:1] or since, latest, end))
    if key not in LISTED:
        bounded = islice(chain(first, runs), MOST_RUNS)
        LISTED[key] = list(takewhile(lambda run: run.run_after < end + margin, bounded))
    return LISTED[key], end


def scheduled(timetable: Any, restriction: Any) -> Iterator[Any]:
    """Yields the runs that a scheduler which keeps up would make."""
    last = None
    while run := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction):
        yield run
        last, restriction = run.data_interval, restriction._replace(catchup=True)


def context_of(run: Any, shared: Context) -> Context:
    """Returns a task's context. Airflow builds its own only from a database, so this follows its manual."""
    start, end = (pendulum.instance(each).in_timezone("UTC") for each in run.data_interval)
    context = shared | {"logical_date": start, "data_interval_start": start, "data_interval_end": end}
    days = {"": start}
    if IS_2:
        context |= {"execution_date": start, "next_execution_date": end}
        days |= {"next_": end, "yesterday_": start - timedelta(1), "tomorrow_": start + timedelta(1)}
    for prefix, day in days.items():
        text = day.date().isoformat()
        context |= {f"{prefix}ds": text, f"{prefix}ds_nodash": text.replace("-", "")}
    context |= {"ts": start.isoformat(), "ts_nodash": start.strftime("%Y%m%dT%H%M%S")}
    return context | {"dag_run": SimpleNamespace(**context)}


def asker(kind: str, args: dict[str, Any], dag: Any) -> Callable[[Context], dict[str, Any]]:
    """Returns a function that gives a sensor's rendered arguments for a run, with its dates or its time."""
    template = cache(dag.get_template_env().from_string)
    texts = {name: value for name, value in args.items() if isinstance(value, str | list)}

    def render(value: Any, context: Context) -> Any:
        if isinstance(value, list):
            return [render(each, context) for each in value]
        return template(value).render(context) if "{" in value else value

    def rendered(context: Context) -> dict[str, Any]:
        context = context | {"params": context["params"] | args.get("params", {})}
        return {name: render(value, context) for name, value in texts.items()}

    if kind == "ExternalTaskSensor":
        dates = {name: args[name] for name in ("execution_delta", "execution_date_fn") if name in args}
        build = pkgutil.resolve_name(f"{SENSORS}.external_task.ExternalTaskSensor")
        date_filter = build(task_id="checked", external_dag_id="upstream", **dates)._get_dttm_filter
        return lambda context: rendered(context) | {"dates": [at.timestamp() for at in date_filter(context)]}
    if kind == "TimeDeltaSensor":
        return lambda context: {"time": (context["data_interval_end"] + args["delta"]).timestamp()}
    if kind == "DateTimeSensor":
        return lambda context: {"time": pendulum.parse(rendered(context)["target_time"]).timestamp()}
    return rendered


def sensor_answers(described: dict[str, Any], dag: Any, contexts: list[Context]) -> Iterator[tuple[str, Any]]:
    """Yields what each sensor asks for in each run, or the error that kept it from being built or asked."""
    for name, sensor in described["sensors"].items():
        try:
            ask = asker(sensor["kind"], decode(sensor["args"]), dag)
            yield name, [ask(context) for context in contexts]
        except Exception as error:
            yield name, repr(error)


def answer(described: dict[str, Any], question: dict[str, Any]) -> dict[str, Any]:
    start, end = (datetime.fromtimestamp(question[name], UTC) for name in ("start", "end"))
    try:
        dag, params = build_dag(decode(described["args"]))
        runs, end = runs_of(dag, start, end)
    except Exception as error:
        return {"error": repr(error)}
    compared = [run for run in runs if start < run.run_after <= end]
    variables = question["variables"]
    shared = {"macros": MACROS, "params": params, "var": {"json": variables, "value": variables}}
    contexts = [context_of(run, shared) for run in compared] if described["sensors"] else []
    gates = {name: dag.get_template_env().from_string(text) for name, text in described["gates"].items()}
    return {
        "end": end.timestamp(),
        "runs": [[run.run_after.timestamp(), run.logical_date.timestamp()] for run in compared],
        "logical_dates": [run.logical_date.timestamp() for run in runs],
        "sensors": dict(sensor_answers(described, dag, contexts)),
        "gates": {name: [each.render(context) for context in contexts] for name, each in gates.items()},
    }


if __name__ == "__main__":
    asked = json.loads(Path(sys.argv[1]).read_text())
    answers = {name: answer(each, asked) for name, each in asked["dags"].items()}
    Path(sys.argv[2]).write_text(json.dumps(answers))
