"""Which files a path under the import root stands for."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from gradserve.errors import Invalid, quoted
from gradserve.settings import Settings
from gradserve.store.storage import Storage

_TABLE = re.compile(r"\.(parquet|pq|(csv|tsv)(\.gz)?)$", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)[._]")  # such as the _SUCCESS and _temporary of Spark
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
_LOG_FOLDERS = ("_delta_log", ".hoodie", "metadata")
_NOT_A_NAME = re.compile(r"\.{0,2}|.*[\\\x00-\x1f\x7f\ud800-\udfff].*", re.DOTALL)


@dataclass(frozen=True)
class Listing:
    source: Storage
    tables: list[str]
    others: list[str]


def list_files(settings: Settings, path: str) -> Listing:
    if not settings.import_url:
        raise Invalid("import_disabled", "To import by path, set GRADSERVE_IMPORT_URL.")
    source, prefix = Storage.at(settings.import_url), path.removesuffix("/")
    if path and any(map(_NOT_A_NAME.fullmatch, prefix.split("/"))):
        raise Invalid("bad_path", f"{quoted(path)} must be a plain path inside the import folder.")
    _refuse_links_out(source, [prefix])
    sizes = source.sizes(prefix)
    if any(map(_TABLE_LOG.search, [*sizes, *_logs_above(source, prefix)])):
        detail = f"{quoted(path)} is in a Delta Lake, Iceberg or Hudi table, which keeps old rows."
        raise Invalid("versioned_table", f"{detail} Export it as plain Parquet first.")
    if not sizes and _TABLE.search(path) and source.exists(path):
        return Listing(source, [path], [])
    # On S3 a folder may show as an object of no bytes, even under a name like sales.parquet.
    tables = [
        key
        for key, size in sizes.items()
        if size and _TABLE.search(key) and not _HIDDEN.search(key.removeprefix(prefix))
    ]
    _refuse_links_out(source, tables)
    if not tables:
        raise Invalid("no_files", f"There is no Parquet or CSV file under {quoted(path)}.")
    return Listing(source, tables, sorted(sizes.keys() - tables))


def partition_of(key: str, path: str) -> dict[str, str]:
    """The columns that Hive keeps in folders' names below `path`, such as year=2026."""
    folders = key.removeprefix(path.removesuffix("/")).split("/")[:-1]
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:])
    return {name: cell.replace("__HIVE_DEFAULT_PARTITION__", "") for name, cell in pairs}


def _logs_above(source: Storage, prefix: str) -> list[str]:
    parts = prefix.split("/") if prefix else []
    folders = (
        "/".join([*parts[:depth], log]) for depth in range(len(parts)) for log in _LOG_FOLDERS
    )
    return [key for folder in folders if source.holds(folder) for key in source.sizes(folder)]


def _refuse_links_out(source: Storage, keys: list[str]) -> None:
    if not all(map(source.holds, keys)):  # with no name, since that may be one from outside
        raise Invalid("bad_path", "A link under that path leads out of the import folder.")
