"""What training would do with a dataset. Its own checks are asked, so no rule is told twice."""

from contextlib import suppress

from gradserve.errors import Invalid
from gradserve.features.outcome import Outcome
from gradserve.features.selection import select
from gradserve.features.survey import encode, survey_of_dataset
from gradserve.fitting import check
from gradserve.schemas.base import Note
from gradserve.schemas.page import Target, Targets, TrainingPlan
from gradserve.schemas.training import TrainOptions
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import get_contents
from gradserve.service.jobs.passes import local_rows
from gradserve.tables import Profile

FEW_LABELS = 10


def plan_training(backend: Backend, dataset_id: str, options: TrainOptions) -> TrainingPlan:
    rows = local_rows(backend, get_contents(backend, dataset_id))
    reasons = _left_out(rows.profiles, options)
    try:
        encoding = check(rows, options)
    except Invalid as problem:
        unused = {*reasons, *options.exclude, *options.reserved}
        usual = [profile.name for profile in rows.profiles if profile.name not in unused]
        features = usual if options.features is None else options.features
        faulty = [p.name for p in rows.profiles if p.problem and p.problem in problem.detail]
        note = Note(code=problem.code, message=problem.detail, columns=faulty, severity="warning")
        return TrainingPlan(features=features, reasons=reasons, problem=note)
    pooled = {own.column for own in encoding.variables if own.coded and own.shrunk and not own.part}
    # With too many levels for its profile to list, a column has no variable until rows are read.
    pooled |= {profile.name for profile in rows.profiles if profile.sketch}
    return TrainingPlan(
        features=list(encoding.types),
        reasons=reasons,
        pooled=[name for name in encoding.types if name in pooled],
        family=encoding.outcome.name,
        classes=encoding.outcome.classes,
    )


def list_targets(backend: Backend, dataset_id: str) -> Targets:
    """The suggestion is the last column that would make a feature, if it has few labels or none."""
    profiles = get_contents(backend, dataset_id).profiles
    targets = [Target(name=column.name, problem=_why_no_target(column)) for column in profiles]
    possible = [p for p, target in zip(profiles, targets, strict=True) if not target.problem]
    if not possible:
        return Targets(targets=targets, suggested=None)
    # A target is never judged as a feature, so each of two takes a turn as the other's.
    ends = (TrainOptions(target=end.name) for end in (possible[0], possible[-1]))
    unlikely = {name for options in ends for name in _left_out(profiles, options)}
    best = max(reversed(possible), key=lambda p: (p.name not in unlikely, p.distinct <= FEW_LABELS))
    return Targets(targets=targets, suggested=best.name)


def _why_no_target(column: Profile) -> str | None:
    """As far as its profile tells. What takes a pass over the rows is left to the plan."""
    try:
        select([column], TrainOptions(target=column.name))
    except Invalid as problem:
        return problem.detail
    return None


def _left_out(profiles: list[Profile], options: TrainOptions) -> dict[str, str]:
    """The reason for each column that goes unused if no option names it."""
    unnamed = TrainOptions(
        target=options.target,
        exclude=[profile.name for profile in profiles if profile.problem],
        fit_intercept=options.fit_intercept,
        validation=options.validation,
    )
    notes: list[Note] = []
    with suppress(Invalid):  # what is known by then still holds
        selection = select(profiles, unnamed)
        notes = selection.notes
        survey = survey_of_dataset(selection, profiles)
        encoding, notes = encode(selection, survey, Outcome(), penalised=True)
        notes = [note for note in notes if encoding.types.keys().isdisjoint(note.columns)]
    return {name: _reason(note) for note in notes for name in note.columns}


def _reason(note: Note) -> str:
    """From "'x' is left out: it is empty. Name it…", the middle."""
    return note.message.rpartition(" is left out: ")[2].partition(". ")[0].rstrip(".")
