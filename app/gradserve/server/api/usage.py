"""Metrics of what each named model is asked to predict."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter
from starlette.types import Scope

from gradserve.model.findings import UNUSUAL, Findings
from gradserve.schemas.models import Model
from gradserve.service.serving.requests import Report

MOST_NAMES = 200  # in one process; later ones share a label that no name can be
OTHERS = "(other)"


def reporting(scope: Scope, model: Model) -> Report:
    """The last report counts, since a request's rows may be scored twice."""
    scope["about"]["model_id"] = model.id

    def report(rows: int, findings: Findings) -> None:
        if model.name:
            scope["predicted"] = model.name, rows, findings

    return report


def counting(registry: CollectorRegistry) -> Callable[[str, int, Findings], None]:
    every = Counter("gradserve_predictions", "Rows asked for.", ["model"], registry=registry)
    unusual = Counter(
        "gradserve_unusual_predictions",
        "Rows with a blank, unseen or out-of-range input.",
        ["model", "input"],
        registry=registry,
    )
    meters: dict[str, tuple[Counter, dict[str, Counter]]] = {}

    def count(name: str, rows: int, findings: Findings) -> None:
        if name not in meters:
            name = name if len(meters) < MOST_NAMES else OTHERS
            if name not in meters:  # a series that starts at 0 shows its first rise
                by_kind = {kind: unusual.labels(name, kind) for kind in UNUSUAL.values()}
                meters[name] = every.labels(name), by_kind
        total, by_kind = meters[name]
        total.inc(rows)
        for kind, found in findings.unusual.items():
            by_kind[kind].inc(found)

    return count
