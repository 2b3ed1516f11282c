"""Matching the columns that options name to a dataset's, whatever their letter case and spaces."""

from typing import Any

from gradserve.schemas.training import ByGroup, ByTime, TrainOptions
from gradserve.service.datasets.contents import Contents
from gradserve.tables import column_meant

# These hold a name, a list of names or of such lists, or an object whose keys are names.
_NAMING = (
    *("target", "features", "exclude", "weights", "exposure", "offset"),
    *("categorical", "date_parts", "polynomial", "log", "interactions"),
)


def with_own_names(options: TrainOptions, contents: Contents) -> TrainOptions:
    names = {profile.name for profile in contents.profiles}

    def meant(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(meant, value))
        if isinstance(value, dict):
            return {meant(name): setting for name, setting in value.items()}
        return value and column_meant(value, names, contents.conventions.repeated)

    named = {field: meant(getattr(options, field)) for field in _NAMING}
    if isinstance(split := options.validation, ByTime | ByGroup):
        named["validation"] = split.model_copy(update={by: meant(name) for by, name in split})
    return options.model_copy(update=named)
