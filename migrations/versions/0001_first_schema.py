"""Datasets, models and their parts, names, and tallies of jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create_job_table(name: str, *own: Any) -> None:
    op.create_table(
        name,
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("error", sa.JSON),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("result", sa.JSON),
        *own,
        sa.PrimaryKeyConstraint("serial", name=f"{name}_pkey"),
        sa.UniqueConstraint("id", name=f"{name}_id_key"),
        sa.UniqueConstraint("idempotency_key", name=f"{name}_idempotency_key_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(f"{name}_by_status", name, ["status", "serial"])


def upgrade() -> None:
    _create_job_table("datasets", sa.Column("contents", sa.JSON))
    _create_job_table(
        "models",
        sa.Column("dataset_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("promoted", sa.Boolean, nullable=False),
        sa.UniqueConstraint("name", "version", name="models_name_key"),
    )
    owner = sa.ForeignKey("models.id", ondelete="CASCADE", name="parts_model_id_fkey")
    op.create_table(
        "parts",
        sa.Column("model_id", sa.Text, owner, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("pinned_version", sa.Integer),
    )
    op.create_table(
        "tallies",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, primary_key=True),
        sa.Column("bucket", sa.Integer, primary_key=True),
        sa.Column("jobs", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
    )
