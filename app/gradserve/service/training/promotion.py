"""Publishing a version of a name: it keeps the live one's contract, and goes live if it is fit."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from gradserve.fitting import Fit, Rows
from gradserve.fitting.gate import Version, in_order_of, objection
from gradserve.model.packing import model_from, statistics_from
from gradserve.schemas.models import Result
from gradserve.service.backend import Backend
from gradserve.service.jobs.job import Ending
from gradserve.store import records, versions
from gradserve.store.records import Record


@dataclass(frozen=True)
class Candidate:
    record: Record
    fit: Fit
    rows: Rows
    ending: Ending

    def judged(self, backend: Backend) -> Ending:
        """Judging reads rows, so it is done before the transaction, and again only after a race."""
        name = self.record.name
        with backend.database.read() as connection:
            live = versions.live(connection, name)
            rival = live and _version(connection, live)
        ending = self._against(rival)

        def settle(connection: sa.Connection) -> Ending:
            versions.lock(connection, name)
            now = versions.live(connection, name)
            if (now and now.id) == (live and live.id):
                return ending
            return self._against(now and _version(connection, now))

        return replace(ending, settle=settle)

    def _against(self, live: Version | None) -> Ending:
        result, model, held_out = self.fit.result, self.fit.model, self.fit.held_out
        assert model and held_out and result.training
        promote, reason = self.record.options["promote"], None
        if promote == "never":
            reason = "it was trained with promote set to never"
        elif promote == "auto" and model.caveats:
            reason = "it did not converge"
        elif promote == "auto" and live:
            reason = objection(Version(result, model), live, held_out, self.rows)
        encoding = in_order_of(live.model.encoding, model.encoding) if live else model.encoding
        stored = self.ending.values["result"] | {"features": list(encoding.types)}
        values = self.ending.values | {
            "result": stored,
            "promoted": not reason,
            "held_back": reason,
        }
        return Ending(
            None, values, self.ending.parts | {"encoding": encoding.model_dump_json().encode()}
        )


def _version(connection: sa.Connection, record: Record) -> Version | None:
    """None if it has just been deleted."""
    parts = records.get_parts(connection, record.id)
    if not parts:
        return None
    model = replace(model_from(parts.__getitem__), statistics=statistics_from(parts.__getitem__))
    return Version(Result.model_validate(record.result), model)
