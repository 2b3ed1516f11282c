"""Logs: one JSON object a line on standard error, so users' text can never forge a line."""

import logging
import os
import select
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
import structlog


class _Lines:
    def info(self, line: bytes) -> None:
        _write(line + b"\n")

    warning = error = info


class Journal:
    """For events as frequent as requests, where a write each would cost a quarter of the time."""

    def __init__(self, event: str) -> None:
        self._event = event
        # If the log stalls, its oldest lines are lost, and not the server's memory.
        self._lines = deque[bytes](maxlen=100_000)

    def add(self, fields: dict[str, object]) -> None:
        fields |= {"event": self._event, "level": "info", "timestamp": datetime.now(UTC)}
        # The copy drops the spare kilobytes that orjson allocates.
        self._lines.append(orjson.dumps(fields, option=orjson.OPT_UTC_Z) + b"\n")

    def flush(self) -> None:
        text = b""
        with suppress(IndexError):
            while True:
                line = self._lines.popleft()
                if len(text) + len(line) > select.PIPE_BUF:  # more may mix with others' lines
                    _write(text)
                    text = b""
                text += line
        if text:
            _write(text)


def _write(text: bytes) -> None:
    with suppress(OSError):  # a full disk or a closed pipe must not fail a request or a job
        os.write(2, text)


def configure() -> None:
    shared: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, structlog.processors.JSONRenderer(orjson.dumps)],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=_Lines,
        cache_logger_on_first_use=True,
    )
    # Libraries log through the standard module.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(), foreign_pre_chain=shared
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
