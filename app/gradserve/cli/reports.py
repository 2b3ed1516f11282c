"""Evaluations and drift, for a person. Every figure in the answer is shown."""

from gradserve.cli.output import Json, aligned, spelt


def evaluation_lines(evaluation: Json) -> list[str]:
    lines = [f"Model {evaluation['model_id']}: {figures(evaluation)}"]
    if other := evaluation["comparison"]:
        lines.append(f"Model {other['model_id']}: {figures(other)}")
        for name, gap in other.items():
            if isinstance(gap, dict):
                estimate, lower, upper = map(spelt, gap.values())
                lines.append(f"{name} {estimate}, within {lower} to {upper}")
        verdict = other["verdict"].replace("unclear", "not clearly better or worse")
        lines.append(f"The first is {verdict}.")
    return lines


def drift_lines(drift: Json) -> list[str]:
    """What has drifted comes first."""
    shifts = [(name, drift["features"][name]) for name in drift["drifted"]]
    shifts += [(name, shift) for name, shift in drift["features"].items() if not shift["drifted"]]
    shifts += [("(prediction)", drift["prediction"])] if drift["prediction"] else []
    columns = [name for _, shift in shifts[:1] for name in shift if name != "drifted"]
    rows = [
        [spelt(name), *(spelt(shift[each]) for each in columns), "drifted" * shift["drifted"]]
        for name, shift in shifts
    ]
    count = f"{len(drift['drifted']):,} of {len(drift['features']):,} features"
    title = f"In {drift['rows']:,} rows, {count} drifted."
    return [title, "", *aligned([["feature", *columns, ""], *rows])]


def figures(answer: Json) -> str:
    return ", ".join(f"{n} {spelt(v)}" for n, v in answer.items() if isinstance(v, int | float))
