"""A real PgBouncer in transaction mode, on loopback."""

import os
import pwd
import shutil
import socket
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from sandbox.tether import Tethered, free_port
from tests.support.waiting import eventually

# There are few server connections and they are used in turn, so code that relies on a session soon fails.
_CONFIG = """
[databases]
* = host=127.0.0.1 port={url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = {reset_sessions:d}
"""


@contextmanager
def pgbouncer(database_url, reset_sessions=False):
    """Yields the URL of that database through PgBouncer."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed; on Debian: apt install pgbouncer")
    url, port, nobody = sa.make_url(database_url), free_port(), pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(prefix="dagcue-pgbouncer-") as name:
        home = Path(name)
        home.chmod(0o711)
        (home / "users").write_text(f'"{url.username}" "{url.password}"\n')
        (home / "pgbouncer.ini").write_text(_CONFIG.format(url=url, port=port, reset_sessions=reset_sessions))
        # PgBouncer refuses to run as root.
        user = (nobody.pw_uid, nobody.pw_gid) if os.geteuid() == 0 else None
        server = Tethered([program, "pgbouncer.ini"], home / "pgbouncer.log", user=user, temp_dir=home)

        def listens():
            server.check()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        try:
            eventually(listens, 30)
            yield url.set(port=port).render_as_string(hide_password=False)
        finally:
            server.stop()
