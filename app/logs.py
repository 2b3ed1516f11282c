"""Logs: one JSON object a line on standard error, so users' text can never forge a line."""

import logging
import os
from contextlib import suppress
from typing import Any

import orjson
import structlog


class _Lines:
    def info(self, line: bytes) -> None:
        with suppress(OSError):  # a full disk or a closed pipe must not fail a request or a job
            os.write(2, line + b"\n")

    warning = error = info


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
