"""The commands with gates, which are rules that launch nothing."""

GATE = "name: g\nconditions:\n  - {name: a, type: event, event: a}\n"


def test_a_gate_is_applied_listed_waited_for_and_backtested(cli, write, dagcue, meanwhile):
    cli("apply", write("g.yaml", GATE)).ok()
    assert cli("rules").ok().rows[1].endswith("(gate)")
    dagcue.emit("a", "2027-03-01")
    meanwhile.append(dagcue.settle)
    told = cli("why", "g", "2027-03-01", "--wait").ok().rows
    assert told[0] == "g for 2027-03-01: succeeded. All conditions are met."
    assert "Run" not in told
    assert cli("backtest", "g").ok().rows[1] == "2027-03-01 succeeded succeeded a: 1 a event"


def test_validate_refuses_a_bare_launch_and_warns_of_a_gate_with_no_condition(offline, write):
    ran = offline("validate", write("g.yaml", f"{GATE}launch:\n")).exits(1)
    assert "g.yaml:4: error: launch: It is empty." in ran.out + ran.err
    ran = offline("validate", write("g.yaml", "name: g\nschedule: {cron: '@daily'}\n")).ok()
    assert "it is a gate, but it has nothing to wait for" in ran.out + ran.err
