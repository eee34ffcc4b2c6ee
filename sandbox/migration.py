"""Drafts the next migration from the declared tables. Run it as `python -m sandbox.migration MESSAGE`."""

import subprocess
import sys
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any, Literal

from alembic import command
from alembic.script import ScriptDirectory

from dagcue.config.settings import Settings
from dagcue.store.columns import Instant, Json
from dagcue.store.database import Database
from dagcue.store.migrate import alembic_config, migrate


def plain_type(kind: str, value: Any, _: Any) -> str | Literal[False]:
    """Renders dagcue's column types as SQLAlchemy's, so that changing them cannot change an old migration."""
    if kind == "type" and isinstance(value, Instant | Json):
        return "sa.Text()" if isinstance(value, Json) else "sa.DateTime(timezone=True)"
    return False


def main(message: str) -> None:
    """Autogenerates the migration against a temporary SQLite database, and tidies the file."""
    with TemporaryDirectory() as folder, closing(Database(Settings(f"sqlite:///{folder}/draft.db"))) as db:
        migrate(db)
        with db.write() as tx:
            config = alembic_config(tx.connection)
            config.attributes["options"] = {"render_item": plain_type}
            number = len(list(ScriptDirectory.from_config(config).walk_revisions())) + 1
            script = command.revision(config, message, autogenerate=True, rev_id=f"{number:04}")
    assert script is not None
    assert not isinstance(script, list)
    with open(script.path, "r+", encoding="utf-8") as file:
        lines = [line for line in file if "# ###" not in line]
        file.seek(0)
        file.truncate()
        file.writelines(lines)
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", script.path], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
