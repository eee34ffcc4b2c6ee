import json

import pytest


@pytest.fixture
def variables(tmp_path):
    def option(values):
        (tmp_path / "variables.json").write_text("\ufeff" + json.dumps(values))
        return f"--variables={tmp_path / 'variables.json'}"

    return option


def test_variables_from_an_export_settle_a_schedule_and_a_template(importer, variables):
    given = variables({"cron": {"value": "0 5 * * *", "description": "When"}, "feed": {"name": "rates"}})
    sensor = "FileSensor(task_id='a', filepath='/in/{{ var.json.feed.name }}.csv') >> work('load')"
    result = importer.dag(sensor, given, schedule="Variable.get('cron', '0 1 * * *')")
    assert (result.rule["schedule"]["cron"], result.conditions[0]["path"]) == ("0 5 * * *", "rates.csv")
    assert not result.warnings


def test_a_default_is_taken_only_if_an_export_lacks_the_variable_and_with_a_warning(importer, variables):
    schedule = "Variable.get('cron', default_var='0 1 * * *')"
    assert importer.dag(schedule=schedule).rules == []
    result = importer.dag("pass", variables({}), schedule=schedule)
    assert result.rule["schedule"]["cron"] == "0 1 * * *"
    assert "Variables that the file lacks: cron" in result.warnings


@pytest.mark.parametrize(
    "value",
    [
        "Variable.get('api_token')",
        "Variable.get('feed')",
        "Variable.get('feed', deserialize_json=True)['password']",
        "Variable.get('address')",
        "'{{ var.json.feed.password }}'",
    ],
)
def test_a_secret_in_an_export_reaches_no_draft_or_finding(importer, variables, value):
    given = variables(
        {"api_token": "hunter2", "feed": '{"password": "hunter2"}', "address": "x://a:hunter2@b"}
    )
    result = importer.dag(f"FileSensor(task_id='a', filepath='/in/' + {value}) >> work('load')", given)
    assert result.causes == {"a": "unknown_value"}
    assert "hunter2" not in repr(result)


def test_a_file_that_is_not_an_export_is_refused(importer, variables):
    result = importer.command(variables(["cron"]))
    assert result.exit_code == 2
    assert "JSON object of names and values" in result.output
