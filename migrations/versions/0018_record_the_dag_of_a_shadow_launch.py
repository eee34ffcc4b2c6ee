"""Record which DAG a rule in shadow would have launched"""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("shadow_dag", sa.Text))
