"""Why the database cannot do its work. The cause goes to the log, since it may name hosts."""

import structlog

from gradserve.errors import Unavailable
from gradserve.store.disks import disk_full

AWAY = "database_unavailable"


def away(cause: object) -> Unavailable:
    detail = "The database is away or cannot be written to. Try again shortly."
    return _logged(cause, Unavailable(AWAY, detail))


def damaged(cause: object) -> Unavailable:
    detail = "The database is damaged. Restore a backup."
    return _logged(cause, Unavailable("database_damaged", detail))


def full(cause: object) -> Unavailable:
    return _logged(cause, disk_full())


def _logged(cause: object, fault: Unavailable) -> Unavailable:
    first_line = str(cause).strip().partition("\n")[0]
    structlog.get_logger().warning("database unavailable", code=fault.code, cause=first_line)
    return fault
