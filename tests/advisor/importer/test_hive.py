import pytest
from sqlalchemy import NullPool, create_engine

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.sql import RunQuery
from dagcue.core.rules.schema import parse_rule
from dagcue.gateways.sources.registry import open_source
from tests.advisor.importer.conftest import HEAD

IMPORTS = """\
from airflow.providers.apache.hive.sensors.hive_partition import HivePartitionSensor
from airflow.providers.apache.hive.sensors.metastore_partition import MetastorePartitionSensor
from airflow.providers.apache.hive.sensors.named_hive_partition import NamedHivePartitionSensor
"""
HOUR = "/".join(f"{part}={{{{ execution_date.{part} }}}}" for part in ("year", "month", "day", "hour"))
METASTORE = (
    'CREATE TABLE "DBS" ("DB_ID" bigint, "NAME" varchar(128))',
    'CREATE TABLE "TBLS" ("TBL_ID" bigint, "DB_ID" bigint, "TBL_NAME" varchar(256))',
    'CREATE TABLE "PARTITIONS" ("PART_ID" bigint, "TBL_ID" bigint, "PART_NAME" varchar(767))',
    'CREATE TABLE "PARTITION_KEYS" ("TBL_ID" bigint, "PKEY_NAME" varchar(128), "INTEGER_IDX" bigint)',
    'CREATE TABLE "PARTITION_KEY_VALS" ("PART_ID" bigint, "PART_KEY_VAL" varchar(256), "INTEGER_IDX" bigint)',
    """INSERT INTO "DBS" VALUES (1, 'web'), (2, 'default')""",
    """INSERT INTO "TBLS" VALUES (1, 1, 'clicks'), (2, 2, 'orders'), (3, 2, 'clicks')""",
    """INSERT INTO "PARTITIONS" VALUES (1, 1, 'year=2027/month=3/day=10/hour=0'),
        (2, 2, 'ds=2027-03-10/region=EU'), (3, 2, 'ds=2027-03-11/region=US'),
        (4, 3, 'year=2027/month=3/day=10/hour=1')""",
    """INSERT INTO "PARTITION_KEYS" VALUES (2, 'ds', 0), (2, 'region', 1)""",
    """INSERT INTO "PARTITION_KEY_VALS" VALUES
        (2, '2027-03-10', 0), (2, 'EU', 1), (3, '2027-03-11', 0), (3, 'US', 1)""",
)


def imported(importer, sensor, schedule="@daily"):
    opening = f"with DAG('etl', schedule={schedule!r}, start_date=START):"
    return importer.file(f"{opening}\n    {sensor} >> work('load')", head=HEAD + IMPORTS)


@pytest.fixture
def metastore(database_url):
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    with engine.begin() as connection:
        for statement in METASTORE:
            connection.exec_driver_sql(statement)
    source = open_source(SourceSettings("metastore", "sql", database_url))
    yield source
    source.close()


def test_each_hive_sensor_finds_its_own_partition_in_a_metastore_and_no_other(importer, metastore):
    def counts(sensor, schedule, *keys):
        rule = parse_rule(imported(importer, sensor, schedule).rule)
        [condition] = rule.conditions
        parts = (condition.parts(rule.timeline, rule.timeline.parse(key))[0] for key in keys)
        reads = (RunQuery("metastore", condition.query, part, rule.timeline.zone) for part in parts)
        return [metastore.read(read).value for read in reads]

    named = f"NamedHivePartitionSensor(task_id='a', partition_names=['Web.Clicks/{HOUR}'])"
    assert counts(named, "@hourly", "2027-03-10T00:00Z", "2027-03-10T01:00Z") == [1, 0]
    name = "DS={{ yesterday_ds }}/region=EU"
    direct = f"MetastorePartitionSensor(task_id='a', table='orders', partition_name='{name}')"
    assert counts(direct, "@daily", "2027-03-10", "2027-03-11", "2027-03-12") == [0, 1, 0]
    clause = "region='US' and ds = '{{ ds }}'"
    filtered = f"HivePartitionSensor(task_id='a', table='default.orders', partition={clause!r})"
    assert counts(filtered, "@daily", "2027-03-10", "2027-03-11") == [0, 1]


def test_a_hive_sensor_with_no_filter_waits_for_ds_and_names_the_source_that_it_needs(importer):
    result = imported(importer, "HivePartitionSensor(task_id='a', table='orders')")
    assert """'ds' AND v."PART_KEY_VAL" = SUBSTR(:partition, 1, 10)""" in result.conditions[0]["query"]
    assert [each["name"] for each in result.sources] == ["metastore_default_database"]
    assert any("needs the source metastore_default_database" in each["message"] for each in result.findings)


@pytest.mark.parametrize(
    ("sensor", "cause"),
    [
        ("HivePartitionSensor(table='t', partition=\"ds>='{{ ds }}'\"", "unsupported_argument"),
        ("HivePartitionSensor(table='t', partition=\"a='1' OR b='2'\"", "unsupported_argument"),
        ('NamedHivePartitionSensor(partition_names=["t/name=O\'Neil"]', "unsupported_argument"),
        ("NamedHivePartitionSensor(partition_names=['t/at={{ ts }}']", "unsupported_argument"),
        ("NamedHivePartitionSensor(partition_names=['t_{{ ds_nodash }}/a=1']", "unsupported_argument"),
        ("NamedHivePartitionSensor(partition_names=['t/a={{ ds }}/b={{ next_ds }}']", "dates"),
    ],
)
def test_a_hive_sensor_stays_if_no_query_means_the_same(importer, sensor, cause):
    assert imported(importer, f"{sensor}, task_id='a')").causes == {"a": cause}
