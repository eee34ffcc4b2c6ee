"""Lists all that a program may depend on, as one fact a line, and says which facts a change has broken.

A fact is worded so that adding to dagcue leaves it true. The one exception ends in "is required": it may go,
but nothing that a release had may gain one.
"""

import json
import re
from importlib.resources import files
from pathlib import Path

import click
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from dagcue.cli.exit_codes import Exit
from dagcue.cli.main import main
from dagcue.config.schema import SettingsSchema
from dagcue.core.expressions.functions import FUNCTIONS
from dagcue.gateways.settings import load_settings
from dagcue.gateways.sources.registry import SOURCE_TYPES
from tests.release.stage import Stage
from tests.release.story import CONFIG

_REQUIRED = " is required"
_ROLES = ("sender", "viewer", "analyst", "editor", "admin")
_MANUAL = Path(__file__).parents[2] / "docs"


def surface(folder):
    """Returns today's facts, sorted. It keeps its files in `folder`."""
    config = folder / "dagcue.toml"
    config.write_text(CONFIG, encoding="utf-8")
    with Stage(folder, f"sqlite:///{folder / 'surface.db'}") as stage:
        dagcue = stage.start(config)
        # A metric shows its labels only where it has a sample, so one decision is left open.
        dagcue.save(conditions=[{"name": "loaded", "type": "event", "event": "loaded"}])
        dagcue.open("2027-03-01")
        served = {
            *_routes(dagcue.app),
            *api_facts(dagcue.get("/openapi.json")),
            *_metrics(dagcue.send("GET", "/metrics").text),
            *_refusals(dagcue),
        }
    return sorted(
        {
            *served,
            *_rule_file(),
            *command_facts(main, "command dagcue"),
            *_settings(SettingsSchema(), "setting "),
            *_source_settings("setting sources.*."),
            *_variables(folder),
            *_findings(),
            *(f"exit-code {code.value} means {code.name}" for code in Exit),
            *(f"function {name}" for name in FUNCTIONS),
        }
    )


def broken(released, today):
    """Returns a line for each released fact that has gone, and for each new demand on an old caller."""
    released, today = set(released), set(today)
    gone = [f"gone: {fact}" for fact in released - today if not fact.endswith(_REQUIRED)]
    demands = [fact for fact in today - released if fact.endswith(_REQUIRED)]
    return sorted(gone + [f"new: {fact}" for fact in demands if _owner(fact) in released])


def _owner(demand):
    """Returns the fact that names the route, object or command which makes this demand."""
    return re.sub(r"[. ][^. ]+$", "", demand.removesuffix(_REQUIRED))


def _route(method, path):
    """Names a route without the names of its path's variables, which no caller sends."""
    return f"route {method.upper()} {re.sub(r'<.*?>|{.*?}', '*', path)}"


def _routes(app):
    for rule in app.url_map.iter_rules():
        yield from (_route(method, rule.rule) for method in rule.methods - {"HEAD", "OPTIONS"})


def api_facts(document):
    """Yields the facts of an OpenAPI document."""
    requests, replies = (_Schemas(side, document["components"]["schemas"]) for side in ("request", "reply"))
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = _route(method, path)
            yield route
            if least := re.search(r"Least role: `(\w+)`", operation.get("description", "")):
                yield from (f"{route} allows {role}" for role in _ROLES[_ROLES.index(least[1]) : -1])
            for each in operation.get("parameters", ()):
                if each["in"] != "path":
                    name = f"{route} {each['in']}:{each['name']}"
                    yield from requests.facts(name, each["schema"])
                    yield from [name + _REQUIRED] * each.get("required", False)
            body = operation.get("requestBody", {})
            yield from [f"{route} body{_REQUIRED}"] * body.get("required", False)
            for media, content in body.get("content", {}).items():
                yield from requests.facts(f"{route} takes {media}", content["schema"])
            for status, reply in operation["responses"].items():
                if status == "default":
                    yield from replies.facts(
                        "refusal", reply["content"]["application/problem+json"]["schema"]
                    )
                    continue
                yield f"{route} gives {status}"
                for media, content in reply.get("content", {}).items():
                    yield from replies.facts(f"{route} gives {status} {media}", content["schema"])


class _Schemas:
    """Turns JSON Schemas into facts. A named schema is listed once, under `side` and its name."""

    def __init__(self, side, named):
        self._side, self._named, self._seen = side, named, set()

    def facts(self, name, schema):
        yield name
        if target := schema.get("$ref", "").rpartition("/")[2]:
            yield f"{name} is {target}"
            if target not in self._seen:
                self._seen.add(target)
                yield from self.facts(f"{self._side} {target}", self._named[target])
        types = schema.get("type", [])
        types = [types] if isinstance(types, str) else types
        if self._side != "reply":
            yield from (f"{name} is {each}" for each in types if each != "null")
        elif types:
            # All in one fact, as a reader breaks when a reply gains a type, even null.
            yield f"{name} is {' or '.join(sorted(types))}"
        for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
            yield f"{name} = {value}"
        for field, inner in schema.get("properties", {}).items():
            yield from self.facts(f"{name}.{field}", inner)
        for field in schema.get("required", ()):
            yield f"{name}.{field}" + (" is always there" if self._side == "reply" else _REQUIRED)
        for key, suffix in (("items", "[]"), ("additionalProperties", ".*"), ("then", ""), ("else", "")):
            if isinstance(schema.get(key), dict):
                yield from self.facts(name + suffix, schema[key])
        for inner in (each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())):
            yield from self.facts(name, inner)


def _rule_file():
    """Yields the fields and choices of `dagcue schema`. Their types are among the facts of the API."""
    schema = json.loads(CliRunner().invoke(main, ["schema"], catch_exceptions=False).stdout)
    facts = _Schemas("rule-file", schema["$defs"]).facts("rule-file", schema)
    return (fact for fact in facts if " is " not in fact or fact.endswith(_REQUIRED))


def _refusals(dagcue):
    """Yields the status of each kind of refusal, which OpenAPI lists only as `default`."""
    rule, stranger = {"name": "r", "launch": {"dag": "etl"}}, dagcue.using("unknown")
    replies = {
        "malformed JSON": dagcue.send("POST", "/v1/events", data=b"{"),
        "an unknown token": stranger.send("GET", "/v1/rules"),
        "too low a role": dagcue.member("viewer", "sales").send("POST", "/v1/rules", rule),
        "an unknown rule": dagcue.send("GET", "/v1/rules/absent"),
        "a wrong method": dagcue.send("DELETE", "/v1/events"),
        "a name that is taken": dagcue.send("POST", "/v1/rules", rule),
        "an outdated If-Match": dagcue.send("PUT", "/v1/rules/r", rule, headers={"If-Match": '"9"'}),
        "an unknown encoding": dagcue.send("POST", "/v1/events", {}, headers={"Content-Encoding": "odd"}),
        "a wrong field": dagcue.send("POST", "/v1/events", {"type": ""}),
    }
    return (f"refusal of {cause} gives {reply.status}" for cause, reply in replies.items())


def _metrics(text):
    for family in text_string_to_metric_families(text):
        yield f"metric {family.name} is a {family.type}"
        for sample in family.samples:
            # All in one fact, as a new label changes what a query matches.
            yield f"metric {sample.name} has labels {{{','.join(sorted(sample.labels))}}}"
            for label in (
                sample.labels.keys() & {"state", "work", "kind"} if family.type != "histogram" else ()
            ):
                yield f"metric {sample.name} {label} = {sample.labels[label]}"


def command_facts(command, name):
    """Yields the facts of a click command and of those beneath it. An argument is known by its place."""
    yield name
    context = click.Context(command, **command.context_settings)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        if each in arguments:
            spellings = [f"argument{arguments.index(each) + 1}"]
        else:
            spellings = [*each.opts, *each.secondary_opts]
        for own in (f"{name} {spelling}" for spelling in spellings):
            yield f"{own} is a flag" if getattr(each, "is_flag", False) else f"{own} takes a value"
            yield from [f"{own} may be repeated"] * (each.multiple or each.nargs == -1)
            yield from [own + _REQUIRED] * each.required
            yield from (f"{own} = {choice}" for choice in getattr(each.type, "choices", ()))
            yield from [f"{own} reads {each.envvar}"] * bool(each.envvar)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from command_facts(command.get_command(context, inner), f"{name} {inner}")


def _settings(schema, prefix):
    for key, field in schema.fields.items():
        name = prefix + (field.data_key or key)
        yield name
        yield from [name + _REQUIRED] * field.required
        for attribute, suffix in (("item", ".*"), ("inner", "[]")):
            if hasattr(field, attribute):
                field, name = getattr(field, attribute), name + suffix
                yield name
        yield from (f"{name} = {choice}" for choice in field.metadata.get("enum", ()))
        if hasattr(field, "schema"):
            yield from _settings(field.schema, f"{name}.")


def _source_settings(prefix):
    for name, source in SOURCE_TYPES.items():
        yield f"{prefix}type = {name}"
        yield from _settings(source.schema(), prefix)


def _variables(folder):
    """Yields the variables that loading the settings asks for, and those that the source names."""
    names = set()

    class Watched(dict):
        def get(self, name, default=None):
            names.add(name)
            return default

    (folder / "empty.toml").touch()
    load_settings(folder / "empty.toml", Watched())
    for source in Path(str(files("dagcue"))).rglob("*.py"):
        names.update(re.findall(r'"(DAGCUE_[A-Z_]+|NO_COLOR)"', source.read_text(encoding="utf-8")))
    return (f"variable {name}" for name in names)


def _findings():
    """Yields the codes of lint, doctor and latency. Only the manual's tables list them all."""
    for page in _MANUAL.glob("*.md"):
        for table in re.findall(
            r"^\| (?:Code|Stage) \|.*\n((?:\|.*\n)+)", page.read_text("utf-8"), re.MULTILINE
        ):
            for row in table.splitlines():
                yield from (f"finding {code}" for code in re.findall(r"`(\w+)`", row.split("|")[1]))
