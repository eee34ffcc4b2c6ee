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


def test_an_edit_that_loses_the_launch_is_warned_of_once(cli, write, dagcue):
    dagcue.save("g")
    path = write("g.yaml", GATE)
    runs = [cli("apply", path, *flags).ok() for flags in (["--diff"], [], [])]
    assert ["no longer launches etl" in each.out + each.err for each in runs] == [True, True, False]
    dagcue.save("g")
    assert "no longer launches etl" in dagcue.patch("g", launch=None)["warnings"][0]


def test_validate_warns_of_a_gate_that_times_out_before_its_time(offline, write):
    late = "name: g\nconditions:\n  - {name: t, type: time, at: '10:00'}\nwait: {timeout: 1h}\n"
    ran = offline("validate", write("g.yaml", late)).ok()
    assert "wait.timeout (1h) runs out first" in ran.out + ran.err
