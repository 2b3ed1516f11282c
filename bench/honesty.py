"""What models say of themselves with default options, against rows that they have not seen."""

from collections import Counter

from threadpoolctl import threadpool_limits

from bench.measure import heading, row
from tests.harness.worlds import WORLDS, honesty

SEEDS = 400


def run(_folder):
    heading(
        "1,000 rows",
        "true / reported error",
        "false positives",
        "90% intervals, by tenth",
        "errors",
    )
    for name, world in WORLDS.items():
        with threadpool_limits(1):
            found = honesty(world, SEEDS)
        kind, count = Counter(found.kinds).most_common(1)[0]
        tenths = " ".join(f"{100 * share:.0f}" for share in found.coverage)
        figures = (f"{found.ratio:.2f}", f"{found.false_positives:.1%}", tenths)
        row(name, *figures, f"`{kind}` in {count / SEEDS:.0%}")
