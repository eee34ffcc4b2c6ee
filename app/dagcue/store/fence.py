"""Stops the processes of the first release from writing to a database that has been upgraded.

That release checks the schema only when it starts, and a process without a worker leaves no sign that it is
running. So triggers on its tables refuse every write from a connection that a later version has not set up.
It takes both databases' errors for an outage: it logs them, answers 503, and claims no work.
"""

from dagcue.store.database import Transaction
from dagcue.store.engines import FENCE_FUNCTION, FENCE_SETTING, READ_ONLY

# The schema of the only release that has no `SchemaGuard`.
UNGUARDED_SCHEMA = "0001"

_POSTGRESQL_FUNCTION = f"""
CREATE OR REPLACE FUNCTION {FENCE_FUNCTION}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'A newer dagcue has upgraded this database. Stop this process.' USING ERRCODE = '{READ_ONLY}';
END $$
"""
_POSTGRESQL_TRIGGER = f"""
CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON {{table}} FOR EACH STATEMENT
WHEN (current_setting('{FENCE_SETTING}', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION {FENCE_FUNCTION}()
"""
# It never fires. A connection without the function cannot compile a write, and gets an error that names it.
_SQLITE_TRIGGER = f"""
CREATE TRIGGER fence_{{table}}_{{write}} BEFORE {{write}} ON {{table}}
WHEN 0 BEGIN SELECT {FENCE_FUNCTION}(); END
"""


def build_fence(tx: Transaction, tables: list[str]) -> None:
    """Adds the triggers to those tables, in the transaction that migrates them."""
    if tx.dialect == "sqlite":
        writes = ("insert", "update", "delete")
        statements = [_SQLITE_TRIGGER.format(table=table, write=each) for table in tables for each in writes]
    else:
        statements = [_POSTGRESQL_FUNCTION, *(_POSTGRESQL_TRIGGER.format(table=table) for table in tables)]
    for statement in statements:
        tx.connection.exec_driver_sql(statement)
