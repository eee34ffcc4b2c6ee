"""The tab that compares a rule in shadow with its real runs."""

from tests.console.pages import visit
from tests.support.service import on_sqlite
from tests.support.shadow import GRAPH, SHADOW, night

pytestmark = on_sqlite


def test_the_tab_puts_disagreements_first_and_keeps_its_form_when_airflow_is_down(dagcue, airflow):
    airflow.set_graph("etl", GRAPH)
    dagcue.save("live")
    dagcue.save(**SHADOW)
    assert "Nothing to compare yet" in visit(dagcue).get("/rules/r/compare").text
    night(dagcue, airflow, 1, event=False)
    console = visit(night(dagcue, airflow, 2, lag="1h"))
    assert not console.get("/rules/live").all("a", href="/rules/live/compare")
    page = console.get("/rules/r").follow(href="/rules/r/compare")
    assert page.text.index("The rule timed out, but") < page.text.index("The sensors waited 1h longer")
    assert "1h sooner" in page.text
    assert page.all("a", href=f"{airflow.url}/dags/etl/runs/scheduled__2")
    airflow.stop()
    down = console.get("/rules/r/compare", task="wait")
    assert (down.status, down.value("task")) == (503, "wait")
    assert "The real runs cannot be read" in down.text
