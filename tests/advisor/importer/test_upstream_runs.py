"""Checks a draft's `dag` conditions against the runs that the upstream DAG really has."""

import pytest


def waiting(importer, upstream, schedule, arguments, version=2, work="work('w')"):
    return importer.file(
        f"""
        {f"DAG('up', schedule={upstream!r}, start_date=START)" if upstream else ""}
        with DAG('etl', schedule={schedule!r}, start_date=START):
            ExternalTaskSensor(task_id='ready', external_dag_id='up', {arguments}) >> {work}
        """,
        version=version,
    )


@pytest.mark.parametrize(("version", "is_warned"), [(2, False), (3, True)])
def test_a_run_that_begins_after_the_timeout_is_a_warning(importer, version, is_warned):
    arguments = "execution_delta=timedelta(days=-6, hours=1), timeout=86400"
    result = waiting(importer, "0 3 * * *", "0 4 * * 1", arguments, version)
    assert result.named("etl")["conditions"][0]["shift"] == 6
    assert ("comes up to 5d23h after the tick, and it gives up after 1d" in result.warnings) == is_warned


def test_one_run_of_an_hourly_dag_is_singled_out_by_its_hour(importer):
    result = waiting(importer, "@hourly", "@daily", "execution_delta=timedelta(hours=-23)")
    rule = result.named("etl")
    assert (rule["partition"], rule["conditions"][0]["shift"]) == ({"grain": "hour", "offset": -24}, 23)
    assert "any run" not in result.warnings
    assert "only one hour" in result.warnings


def test_a_dag_that_reads_its_interval_is_not_given_a_shorter_one(importer):
    work = "work('w', env={'UNTIL': '{{ data_interval_end }}'})"
    result = waiting(importer, "@hourly", "@daily", "execution_delta=timedelta(hours=-23)", work=work)
    assert result.named("etl")["partition"] == {"grain": "day", "offset": -1}
    assert "any run of up in the same day" in result.warnings


@pytest.mark.parametrize(("upstream", "is_warned"), [(None, True), ("@daily", True), ("@monthly", False)])
def test_any_run_in_a_month_is_a_warning_unless_there_is_only_one(importer, upstream, is_warned):
    result = waiting(importer, upstream, "@monthly", "")
    assert ("any run of up in the same month" in result.warnings) == is_warned


def test_a_month_is_narrowed_to_a_day_where_the_dates_allow(importer):
    result = waiting(importer, "@daily", "@monthly", "", version=3)
    assert (result.named("etl")["partition"], result.warnings) == ({"grain": "day"}, "")


@pytest.mark.parametrize(
    ("upstream", "warning"),
    [("0 1 * * *", None), ("30 1 * * *", "up never has"), ("0 1 * * 1-5", "up does not always have")],
)
def test_a_delta_that_points_at_no_run_is_a_warning(importer, upstream, warning):
    result = waiting(importer, upstream, "0 2 * * *", "execution_delta=timedelta(hours=1)")
    assert warning in result.warnings if warning else result.warnings == ""


def test_retries_neither_lengthen_the_wait_nor_go_unmentioned(importer):
    result = waiting(importer, None, "@daily", "failed_states=['failed'], retries=2, timeout=3600")
    assert result.rule["wait"]["timeout"] == "1h"
    assert any("tried it 2 more times" in it["message"] for it in result.findings)
