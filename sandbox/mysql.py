"""Runs a private MariaDB or MySQL on loopback. Its root has no password, and it knows no zone by name."""

import getpass
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox import conda
from sandbox.tether import Tethered, free_port, wait_until

MISSING = "MariaDB's server is not installed; on Debian: apt install mariadb-server-core"


def find_mariadb() -> str | None:
    return shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")


@contextmanager
def mysql_server(mariadbd: str | None) -> Iterator[str]:
    """Runs that MariaDB program, or else MySQL, and yields a URL that names no database."""
    program, port = mariadbd or str(conda.install("mysql-server", "9.6.0", "mysqld")), free_port()
    with TemporaryDirectory(prefix="dagcue-mysql-") as folder:
        home = Path(folder)
        (home / "data").mkdir()
        argv = [program, "--no-defaults", f"--datadir={home}/data", f"--user={getpass.getuser()}"]
        if mariadbd:
            argv.append("--skip-grant-tables")
        else:
            Tethered([*argv, "--initialize-insecure"], home / "install.log").finish(120)
            argv.append("--mysqlx=OFF")
        argv += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={home}/socket"]
        # A zone far from the tests' own shows up any reliance on the server's.
        argv += ["--default-time-zone=-07:00", "--innodb-flush-log-at-trx-commit=0", "--secure-file-priv="]
        server = Tethered(argv, home / "mysql.log", temp_dir=home)

        def listening() -> bool:
            server.check()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(listening, "MySQL to start", 120, 0.1)
            yield f"mysql://root@127.0.0.1:{port}"
        finally:
            server.stop()
