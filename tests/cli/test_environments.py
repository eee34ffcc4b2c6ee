"""One set of files for several environments: variables, and params that a deploy keeps."""

import pytest

RULE = """\
name: r
params:
  least: {value: "${LEAST}", min: 10, max: 1000}
launch:
  dag: etl_${ENV}
  conf: {note: "${NOTE}", literal: "$${ENV}", "${ENV}": 1}
"""
PARAMS = """\
name: r
params:
  low: {value: 50, min: 10, max: 100}
  high: {value: 500, max: 1000}
launch: {dag: etl}
"""


def test_variables_are_replaced_inside_values_and_never_parsed(cli, write, dagcue):
    write("rules/r.yaml", RULE)
    write("rules/prod.yaml", "\ufeffENV: test\r\nLEAST: 50\r\nNOTE: [1, two]\r\n")
    cli("apply", "rules", "--vars", "rules/prod.yaml", "--var", "ENV=prod").ok()
    saved = dagcue.get("/v1/rules/r")
    assert (saved["launch"]["dag"], saved["params"]["least"]["value"]) == ("etl_prod", 50)
    assert saved["launch"]["conf"] == {"note": [1, "two"], "literal": "${ENV}", "${ENV}": 1}
    text = 'a"}\nshadow: ${LEAST} = 订单'
    cli("apply", "rules", "--vars", "rules/prod.yaml", "--var", f"NOTE={text}").ok()
    assert dagcue.get("/v1/rules/r")["launch"]["conf"]["note"] == text


def test_with_no_variable_given_a_reference_stays_as_it_is(cli, write, dagcue):
    cli("apply", write("r.yaml", "name: r\nlaunch: {dag: etl, conf: {a: '${HOME} $${HOME}'}}")).ok()
    assert dagcue.get("/v1/rules/r")["launch"]["conf"] == {"a": "${HOME} $${HOME}"}


@pytest.mark.parametrize("command", ["validate", "test", "apply"])
def test_an_undefined_name_is_an_error_at_its_line(offline, write, command):
    told = offline(command, write("r.yaml", RULE), "--var", "env=prod", "--var", "NOTE=").exits(1).err
    assert "r.yaml:3: error: params.least.value: The variable LEAST is not defined." in told
    assert "r.yaml:5: error: launch.dag: The variable ENV is not defined. Did you mean 'env'?" in told


@pytest.mark.parametrize("reference", ["${ENV:-dev}", "${my-env}", "a ${ ENV }", "${ENV"])
def test_a_malformed_reference_is_an_error(offline, write, reference):
    write("r.yaml", f"name: r\nlaunch: {{dag: etl}}\ndescription: '{reference}'")
    assert "r.yaml:3: error: description: " in offline("validate", "r.yaml", "--var", "ENV=a").exits(1).err


def test_a_test_sees_the_variables_too(offline, write):
    steps = "[{run: {rule: r, partition: 2027-03-01}}, {expect: {rule: r, dag: 'etl_${ENV}'}}]"
    write("r.yaml", f"{RULE}---\ntest: t\nstart: 2027-03-02\nsteps: {steps}\n")
    offline("test", "r.yaml", "--var", "ENV=a", "--var", "LEAST=10", "--var", "NOTE=x").ok()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ENV=prod\n", "v.yaml: line 1: write each variable as `NAME: value`."),
        ("A: 1\nmy-env: x\n", "v.yaml: line 2: 'my-env' cannot name a variable"),
        ("ENV: [a]\nLEAST: 10\nNOTE: x", "put its value in quotes"),
        ("ENV: 1.10\nLEAST: 10\nNOTE: x", "put its value in quotes"),
        ("ENV: a\nLEAST:\nNOTE: x", "v.yaml: line 2: LEAST has no value"),
        ("ENV: a\nLEAST: 10\nNOTE: " + "x" * 200_000, "Variables may add 1,048,576 characters"),
    ],
    ids=["dotenv", "name", "list", "number", "blank", "size"],
)
def test_bad_variables_are_refused(offline, write, text, said):
    rule = write("r.yaml", RULE + "description: " + "${NOTE}" * 1000)
    assert said in offline("validate", rule, "--vars", write("v.yaml", text)).exits(1).err
    assert "Write NAME=VALUE" in offline("validate", rule, "--var", "ENV").exits(2).err


def values(dagcue):
    return {name: each["value"] for name, each in dagcue.get("/v1/rules/r")["params"].items()}


def test_keep_params_keeps_what_an_analyst_set_and_reports_what_it_cannot(cli, write, dagcue):
    cli("apply", write("r.yaml", PARAMS), "--keep-params").ok()
    dagcue.send("PATCH", "/v1/rules/r/params", {"low": 100, "high": 900}).ok()
    assert cli("apply", "r.yaml", "--keep-params", "--exit-code").ok().rows == [
        "kept r: params.low stays 100",
        "kept r: params.high stays 900",
        "1 unchanged.",
    ]
    write("r.yaml", PARAMS.replace("max: 1000", "max: 800"))
    for flags, high in ((["--diff"], 900), ([], 500)):
        told = cli("apply", "r.yaml", "--keep-params", *flags).ok().err
        assert "params.high was 900, which is outside its new bounds, so it is set to 500." in told
        assert values(dagcue) == {"low": 100, "high": high}
    cli("apply", "r.yaml").ok()
    assert values(dagcue) == {"low": 50, "high": 500}


def test_keep_params_takes_nothing_from_a_deleted_rule(cli, write, dagcue):
    cli("apply", write("r.yaml", PARAMS)).ok()
    dagcue.send("PATCH", "/v1/rules/r/params", {"low": 100}).ok()
    dagcue.send("DELETE", "/v1/rules/r").ok()
    assert cli("apply", "r.yaml", "--keep-params", "--json").ok().json["items"][0]["kept_params"] == {}
    assert values(dagcue)["low"] == 50
