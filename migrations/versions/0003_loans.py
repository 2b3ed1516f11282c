"""A dataset may use pieces in the folders of others."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "loans",
        sa.Column("lender", sa.Text, nullable=False),
        sa.Column("borrower", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("lender", "borrower", name="loans_pkey"),
        sa.ForeignKeyConstraint(
            ["borrower"], ["datasets.id"], name="loans_borrower_fkey", ondelete="CASCADE"
        ),
    )
    op.create_index("loans_by_borrower", "loans", ["borrower"])
