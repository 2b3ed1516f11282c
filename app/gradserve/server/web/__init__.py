"""The page at /, and what it shows of a model beyond the API's figures: plots and a form."""

from fastapi import FastAPI

from gradserve.server.web import models, page, questions


def add_web(app: FastAPI) -> None:
    for part in (models, questions, page):
        app.include_router(part.router)
