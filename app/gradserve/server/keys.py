"""A server that others can reach is never left open by accident."""

import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from gradserve.errors import Invalid
from gradserve.settings import Settings


def needs_key(settings: Settings, address: str) -> bool:
    keys = (settings.api_key, settings.predict_key)
    has_key = any(key and key.get_secret_value().strip() for key in keys)
    return not (has_key or settings.keyless_host_names or ip_address(address).is_loopback)


def stored_key(data_dir: Path) -> tuple[str, Path]:
    """The key in the data folder, made on first use, and where it is."""
    path = data_dir.resolve() / "api-key"
    if not path.exists():
        _make_key(path)
    if key := path.read_text().strip():
        return key, path
    raise Invalid("bad_setting", f"{path} is empty. Put a key in it, or delete it.")


def _make_key(path: Path) -> None:
    # Written under another name, for its owner alone, so that replicas that start together agree.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        print(secrets.token_urlsafe(32), file=file, flush=True)
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(file.name, path)
