"""The declared schema. A test holds it equal to the one that the migrations build."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
    }
)


def _job_columns() -> list[Column[Any]]:
    """A dataset and a model are each their own job."""
    return [
        Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
        Column("status", Text, nullable=False),
        Column("progress", Double, nullable=False, default=0),
        Column("error", JSON),
        Column("attempt", Integer, nullable=False, default=0),  # fences off earlier workers
        Column("crashes", Integer, nullable=False, default=0),  # leases that ran out
        Column("lease_until", Double),
        Column("idempotency_key", Text, unique=True),
        Column("fingerprint", Text),
        Column("options", JSON, nullable=False),
        Column("result", JSON),
    ]


datasets = Table(
    "datasets",
    metadata,
    *_job_columns(),
    Column("contents", JSON),
    Index("datasets_by_status", "status", "serial"),
    sqlite_autoincrement=True,
)

# A dataset that was made by appending uses pieces in the folders of those before it.
loans = Table(
    "loans",
    metadata,
    Column("lender", Text, primary_key=True),
    Column("borrower", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Index("loans_by_borrower", "borrower"),
)

models = Table(
    "models",
    metadata,
    *_job_columns(),
    Column("dataset_id", Text, nullable=False),  # no foreign key: a model outlives its dataset
    Column("warm_start", JSON),  # copied from the model that `init` names
    Column("name", Text),
    Column("version", Integer),
    Column("promoted", Boolean, nullable=False, default=False),  # fit to be its name's live one
    Column("held_back", Text),  # why it was not
    UniqueConstraint("name", "version"),
    Index("models_by_status", "status", "serial"),
    sqlite_autoincrement=True,
)

# What a model needs only now and then, kept apart so that listing models never reads it.
parts = Table(
    "parts",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

names = Table(
    "names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("pinned_version", Integer),
)

# Ended jobs, counted by how long they took. Unlike their rows, these are never deleted.
tallies = Table(
    "tallies",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)
