"""A model's table of coefficients, with their errors and tests."""

from dataclasses import replace
from typing import Any

import numpy as np

from gradserve.errors import printable
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats
from gradserve.regression.judging.inference import NORMAL, Uncertainty, variance_inflation
from gradserve.regression.judging.metrics import finite
from gradserve.schemas.models import ModelSummary, Result, TermSummary

INTERCEPT = "(intercept)"


def summary_of(model: Result, fitted: FittedModel, level: float) -> ModelSummary:
    assert fitted.statistics and model.metrics
    covariance, objective = fitted.statistics.covariance, fitted.objective
    uncertainty, statistic, p_value = fitted.uncertainty, np.nan, np.nan
    if model.classes:
        terms = []
        # With no penalty the first class is the reference, and the covariance is of the others.
        shown = list(enumerate(model.classes))[not model.penalty :]
        for output, (place, own) in enumerate(shown):
            if fitted.uncertainty and covariance.root is not None:
                part = replace(covariance, root=covariance.root[output :: len(shown)])
                uncertainty = replace(fitted.uncertainty, covariance=part)
            estimates = np.append(own.intercept, fitted.slopes[:, place])
            rows = _rows(model, fitted, list(own.coefficients), estimates, uncertainty, level)
            terms += [row.model_copy(update={"label": own.label}) for row in rows]
    else:
        estimates = np.append(fitted.intercept, fitted.slopes)
        terms = _rows(model, fitted, list(model.coefficients or {}), estimates, uncertainty, level)
        if uncertainty and not covariance.withheld:
            statistic, p_value = uncertainty.f_test(fitted.slopes[objective.terms])
    explaining = ("dependent", "constant", "exact_fit", "separation", "confounded")
    freedom = round(model.metrics.rows - objective.parameters)
    return ModelSummary(
        terms=terms,
        level=level,
        standard_errors=covariance.kind,
        why=covariance.why if any(row.std_error is not None for row in terms) else None,
        clusters=covariance.clusters,
        lags=covariance.lags,
        df_tests=covariance.freedom if 0 < covariance.freedom < NORMAL else None,
        f_statistic=finite(statistic),
        f_p_value=finite(p_value),
        df_residual=None if model.penalty else freedom,
        notes=[*fitted.no_inference, *(note for note in model.notes if note.code in explaining)],
    )


@np.errstate(all="ignore")  # an exact fit has errors of 0, and so no t
def _rows(
    model: Result,
    fitted: FittedModel,
    names: list[str],
    estimates: Floats,
    uncertainty: Uncertainty | None,
    level: float,
) -> list[TermSummary]:
    """The intercept's, then each term's. `names` has those that others determine, too."""
    objective, link = fitted.objective, fitted.encoding.outcome.family.link
    places, unit = objective.terms + 1, objective.spreads[-1] if link == "identity" else 1
    figures = {name: np.full(len(estimates), np.nan) for name in ("standardized", "vif")}
    figures["standardized"][places] = estimates[places] * objective.spreads[:-1] / unit
    if not model.penalty:
        figures["vif"][places] = variance_inflation(objective)
        figures["vif"][1:][fitted.encoding.shrunk] = np.nan
    if uncertainty:
        errors = uncertainty.standard_errors()
        if withheld := uncertainty.covariance.withheld:  # the intercept moves with any of them
            errors[[0, *(term + 1 for term in withheld)]] = np.nan
        errors[1:][fitted.encoding.shrunk] = np.nan  # they are biased on purpose
        t = np.where(errors > 0, estimates / errors, np.nan)
        margins = uncertainty.reach(level) * errors
        figures |= {"std_error": errors, "t": t, "p": uncertainty.p_values(t)}
        figures |= {"lower": estimates - margins, "upper": estimates + margins}
    if link != "identity":
        figures["rate_ratio" if link == "log" else "odds_ratio"] = np.exp(estimates)
        figures |= {
            f"ratio_{end}": np.exp(figures[end]) for end in ("lower", "upper") if uncertainty
        }

    def row(term: str, place: int) -> TermSummary:
        own: dict[str, Any] = {name: finite(values[place]) for name, values in figures.items()}
        return TermSummary(term=term, estimate=estimates[place], **own)

    fitted_at = {fitted.encoding.terms[term]: term + 1 for term in objective.terms.tolist()}
    rows = [row(INTERCEPT, 0) if objective.intercept else TermSummary(term=INTERCEPT, estimate=0)]
    return rows + [
        row(term, fitted_at[term]) if term in fitted_at else TermSummary(term=term, estimate=None)
        for term in names
    ]


def as_text(summary: ModelSummary) -> str:
    """The table for a terminal."""

    def plain(value: str | float | None) -> str:
        if isinstance(value, str):
            return printable(value)
        return "-" if value is None else f"{value:{'d' if isinstance(value, int) else '.6g'}}"

    rows = [term.model_dump() for term in summary.terms]
    for row in rows:
        row["term"] = f"{row.pop('label')}: {row['term']}" if "label" in row else row["term"]
    names = [name for name in TermSummary.model_fields if any(name in row for row in rows)]
    table = [names, *([plain(row.get(name)) for name in names] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in table
    ]
    errors = f"{summary.standard_errors}, because {plain(summary.why)}"
    errors = f"{errors}. Limits: {summary.level * 100:g}%" if summary.why else "none"
    lines += [
        "",
        f"Standard errors: {errors}.",
        f"F: {plain(summary.f_statistic)}, p: {plain(summary.f_p_value)}, "
        f"residual degrees of freedom: {plain(summary.df_residual)}",
        *(plain(note.message) for note in summary.notes),
    ]
    return "\n".join(lines) + "\n"
