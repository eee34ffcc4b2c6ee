"""The sandbox's servers keep their data through a restart, and leave no process or file behind."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy

from sandbox.postgres import MISSING, Postgres, find_binaries
from tests.support.waiting import eventually

# The server starts a child in a session of its own, as PostgreSQL and Airflow do. Both hold the FIFO open.
OWNER = """
import sys, time
from pathlib import Path
from sandbox.tether import Tethered
server = '''
import os, sys, time
fifo = open(sys.argv[1], "w")
if os.fork() == 0:
    os.setsid()
    print("up", file=fifo, flush=True)
time.sleep(100)
'''
temp_dir = Path(sys.argv[2])
server = Tethered([sys.executable, "-c", server, sys.argv[1]], temp_dir / "log", temp_dir=temp_dir)
time.sleep(100)
"""


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux's /proc")
@pytest.mark.timeout(60)
def test_a_server_and_its_children_end_when_their_owner_is_killed(tmp_path, pytestconfig):
    fifo, temp_dir = tmp_path / "fifo", tmp_path / "temp_dir"
    os.mkfifo(fifo)
    temp_dir.mkdir()
    argv = [sys.executable, "-c", OWNER, fifo, temp_dir]
    with subprocess.Popen(argv, cwd=pytestconfig.rootpath) as owner, fifo.open() as pipe:
        assert pipe.readline() == "up\n"
        owner.kill()
        assert pipe.read() == ""
    eventually(lambda: not temp_dir.exists())


def test_each_database_starts_empty(database_url):
    engine = sqlalchemy.create_engine(database_url, poolclass=sqlalchemy.NullPool)
    assert sqlalchemy.inspect(engine).get_table_names() == []


@pytest.mark.skipif(find_binaries() is None, reason=MISSING)
def test_postgres_keeps_its_data_through_a_restart_and_refuses_once_stopped():
    with Postgres(durable=True) as server:
        url = server.create_database().replace("postgresql://", "postgresql+psycopg://")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE kept AS SELECT current_setting('fsync') AS fsync")
        server.restart()
        with engine.connect() as connection:
            assert connection.exec_driver_sql("SELECT fsync FROM kept").scalar() == "on"
    with pytest.raises(sqlalchemy.exc.OperationalError, match="refused"):
        engine.connect()
