"""Works out which DAGs and sensors a rule is compared with, within what its team is granted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dagcue.core.access import DEFAULT, Catalog, Use
from dagcue.core.compare.query import CompareRequest
from dagcue.core.compare.sensors import DAG_LABEL, TASK_LABEL, Sensors, TaskGraph, find_sensors
from dagcue.core.errors import Forbidden, Invalid, quoted
from dagcue.core.rules.stored import StoredRule
from dagcue.services.views.real_runs import RealRunReader

# Each costs calls of its own.
MAX_DAGS = 10


def airflow_of(stored: StoredRule, wanted: CompareRequest) -> str:
    return wanted.airflow or stored.rule.airflow or DEFAULT


def require_grant(catalog: Catalog, stored: StoredRule, use: Use) -> None:
    """Raises Forbidden unless the rule's team has the grant, whoever is asking."""
    if error := catalog.grant_error(stored.team, use):
        raise Forbidden(error)


@dataclass(frozen=True)
class DagFinder:
    catalog: Catalog
    stored: StoredRule
    wanted: CompareRequest
    reader: RealRunReader

    def sensors_by_dag(self) -> dict[str, Sensors]:
        """Returns the DAGs to compare with, the main one first, each with the sensors that the rule replaces.

        A branch's DAG that Airflow lacks is left out, since it may be deployed only at the switch.
        """
        rule = self.stored.rule
        main, graph = self._main_dag()
        found = {main: find_sensors(rule, graph, self._named_tasks(graph))}
        # A rule that launches another DAG than the one that it replaces has no runs of its own to look at.
        has_own_runs = not self.wanted.dag and main in rule.dags.values()
        others = [dag for dag in dict.fromkeys(rule.dags.values()) if dag != main and has_own_runs]
        if len(others) >= MAX_DAGS:
            raise Invalid({"dag": f"A comparison reads at most {MAX_DAGS} DAGs. Name one."})
        for dag in others:
            if other := self._graph(dag):
                found[dag] = find_sensors(
                    rule, other, [name for name in self.wanted.tasks if name in other.tasks]
                )
        return found

    def _main_dag(self) -> tuple[str, TaskGraph]:
        rule = self.stored.rule
        label = rule.labels.get(DAG_LABEL)
        dag = self.wanted.dag or (self._labelled_dag(label) if label else rule.dags.get("launch.dag"))
        if dag is None:
            raise Invalid(
                {"dag": f"Name the DAG whose sensor this gate stands for, or label it {DAG_LABEL}."}
            )
        graph = self._graph(dag)
        if graph is None:
            raise Invalid({"dag": f"Airflow has no DAG {quoted(dag)}. Name the DAG that the rule replaces."})
        return dag, graph

    def _labelled_dag(self, label: str) -> str:
        """Returns the id of the DAG that a label names. A label is in lower case, and an id may not be."""
        if own := _spelled_as(label, list(self.stored.rule.dags.values())):
            return own
        if self._is_granted(label) and self.reader.graph(label):
            return label
        return _spelled_as(label, list(filter(self._is_granted, self.reader.dag_ids()))) or label

    def _is_granted(self, dag: str) -> bool:
        return self.catalog.grant_error(self.stored.team, Use("dag", "upstream", dag)) is None

    def _graph(self, dag: str) -> TaskGraph | None:
        require_grant(self.catalog, self.stored, Use("dag", "upstream", dag))
        return self.reader.graph(dag)

    def _named_tasks(self, graph: TaskGraph) -> Sequence[str]:
        """Returns the tasks that the request or the label names. They may since have left the DAG."""
        rule = self.stored.rule
        label = rule.labels.get(TASK_LABEL)
        if rule.is_gate and not label and not self.wanted.tasks:
            raise Invalid({"task": f"Name the sensor that this gate stands for, or label it {TASK_LABEL}."})
        names = self.wanted.tasks or ([label] if label else [])
        return [_spelled_as(name, list(graph.tasks)) or name for name in names]


def _spelled_as(name: str, ids: Sequence[str]) -> str | None:
    """Returns the id that equals the name, or else one that does but for letter case."""
    return name if name in ids else next((each for each in ids if each.lower() == name.lower()), None)


def notes_on(stored: StoredRule, wanted: CompareRequest, sensors: Mapping[str, Sensors]) -> list[str]:
    """Says what a reader must know about the choice of DAGs and sensors."""
    notes = [
        f"{dag} is not compared, so a launch of it is set beside the run of {next(iter(sensors))}."
        for dag in dict.fromkeys(stored.rule.dags.values())
        if dag not in sensors
    ]
    if not stored.rule.shadow and not wanted.tasks:
        notes.append("The rule is live. Sensors are found in the DAG as it is, so name any that you removed.")
    return notes
