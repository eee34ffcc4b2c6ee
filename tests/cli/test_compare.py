from tests.support.shadow import GRAPH, SHADOW, night


def test_only_a_disagreement_exits_with_1(cli, dagcue, airflow):
    airflow.set_graph("etl", GRAPH)
    dagcue.save(**SHADOW)
    assert "There is nothing to compare yet." in cli("compare", "r").exits(7).rows
    night(dagcue, airflow, 1)
    rows = cli("compare", "r").ok().rows
    assert rows[0] == "r is compared with the end of wait in etl."
    assert rows[-3:] == [
        "Agree: 1. Disagree: 0. Undecided: 0.",
        "At the median, the rule is 2m sooner.",
        "Sensor time saved: 32m, of which at least 32m held a worker slot.",
    ]
    night(dagcue, airflow, 2, sensor="failed")
    assert "the DAG failed before its work" in cli("compare", "r").exits(1).out
    assert cli("compare", "r", "--json").exits(1).json["total"]["disagree"] == 1
    cli("compare", "r", "--to", "2027-03-01", "--task", "wait").ok()
    cli("compare", "r", "--from", "whenever").exits(2)
    cli("compare", "nothing").exits(5)
    airflow.stop()
    assert "The real runs cannot be read" in cli("compare", "r").exits(3).err
