"""A model's table of coefficients, with their errors and tests."""

import numpy as np

from gradserve.model.fitted import FittedModel
from gradserve.regression.inference import variance_inflation
from gradserve.regression.metrics import finite
from gradserve.schemas.models import ModelSummary, Result, TermSummary

INTERCEPT = "(intercept)"


@np.errstate(divide="ignore", invalid="ignore")  # an exact fit has errors of 0, and so no t
def summary_of(model: Result, fitted: FittedModel, level: float) -> ModelSummary:
    objective, uncertainty = fitted.objective, fitted.uncertainty
    assert fitted.statistics
    covariance = fitted.statistics.covariance
    estimates = np.append(fitted.intercept, fitted.slopes)
    slopes, places = fitted.slopes[objective.terms], objective.terms + 1
    figures = {name: np.full(len(estimates), np.nan) for name in ("standardized", "vif")}
    figures["standardized"][places] = slopes * objective.spreads[:-1] / objective.spreads[-1]
    if not model.penalty:
        figures["vif"][places] = variance_inflation(objective)
    statistic = p_value = np.nan
    if uncertainty:
        errors = uncertainty.standard_errors()
        t = np.where(errors > 0, estimates / errors, np.nan)
        margins = uncertainty.reach(level) * errors
        figures |= {"std_error": errors, "t": t, "p": uncertainty.p_values(t)}
        figures |= {"lower": estimates - margins, "upper": estimates + margins}
        statistic, p_value = uncertainty.f_test(slopes)

    def row(term: str, place: int) -> TermSummary:
        own = {name: finite(values[place]) for name, values in figures.items()}
        return TermSummary(term=term, estimate=estimates[place], **own)

    fitted_at = {fitted.encoding.terms[term]: term + 1 for term in objective.terms.tolist()}
    terms = [row(INTERCEPT, 0) if objective.intercept else TermSummary(term=INTERCEPT, estimate=0)]
    terms += [
        row(term, fitted_at[term]) if term in fitted_at else TermSummary(term=term, estimate=None)
        for term in model.coefficients or {}
    ]
    notes = [note for note in model.notes if note.code in ("dependent", "constant", "exact_fit")]
    rows = model.metrics.rows if model.metrics else 0
    return ModelSummary(
        terms=terms,
        level=level,
        standard_errors=covariance.kind,
        why=covariance.why if uncertainty else None,
        clusters=covariance.clusters,
        lags=covariance.lags,
        df_tests=covariance.freedom or None,
        f_statistic=finite(statistic),
        f_p_value=finite(p_value),
        df_residual=None if model.penalty else rows - len(slopes) - objective.intercept,
        notes=[*fitted.no_inference, *notes],
    )


def as_text(summary: ModelSummary) -> str:
    """The table for a terminal. Escapes keep a name from moving the cursor or breaking a line."""

    def plain(value: str | float | None) -> str:
        if isinstance(value, str):
            return "".join(c if c.isprintable() else repr(c)[1:-1] for c in value)
        return "-" if value is None else f"{value:{'d' if isinstance(value, int) else '.6g'}}"

    table = [list(TermSummary.model_fields)]
    table += [[plain(value) for value in term.model_dump().values()] for term in summary.terms]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in table
    ]
    why = f", because {plain(summary.why)}" if summary.why else ""
    lines += [
        "",
        f"Standard errors: {summary.standard_errors}{why}. Limits: {summary.level * 100:g}%.",
        f"F: {plain(summary.f_statistic)}, p: {plain(summary.f_p_value)}, "
        f"residual degrees of freedom: {plain(summary.df_residual)}",
        *(plain(note.message) for note in summary.notes),
    ]
    return "\n".join(lines) + "\n"
