"""How long work tells how far it has come, and learns that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

from gradserve.regression.descent.history import Trajectory

Report = Callable[[float], None]  # told the share that is done; raises to stop the work


class Stopped(Exception):
    """The work is no longer wanted."""


@dataclass(kw_only=True)
class Progress:
    """Shared by the thread that works and the one that watches."""

    share: float = 0
    before: float = 0  # the share that came before the stages now being reported
    stopped: bool = False
    history: Callable[[], Trajectory] | None = None  # of the descent under way

    def stage(self, start: float, end: float) -> Report:
        """A way to report on the stretch of the work from `start` to `end`."""

        def report(share: float) -> None:
            if self.stopped:
                raise Stopped
            done = start + share * (end - start)
            self.share = max(self.share, self.before + (1 - self.before) * done)

        report(0)
        return report
