"""The page at /, and what it shows of a model beyond the API's figures: plots and a form."""

from anyio import CapacityLimiter
from fastapi import FastAPI

from gradserve.server.web import models, page, questions


def add_web(app: FastAPI) -> None:
    """`app.state.cache` must be set."""
    # Plots are drawn one at a time. Those that wait must not hold threads that predictions need.
    app.state.plotters = CapacityLimiter(2)
    for part in (models, questions, page):
        app.include_router(part.router)
