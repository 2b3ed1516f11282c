"""What each command asks of the server, and prints of the answer."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress

import httpx
from rich.progress import Progress

from gradserve.cli import output
from gradserve.cli.connection import connected, model_path
from gradserve.cli.output import Json
from gradserve.cli.progress import progress_bars, upload
from gradserve.errors import Problem

PAGE = 1000  # the most that the server lists at once

Fields = Mapping[str, str | None]


def train(url: str, file: str, fields: Fields, as_json: bool) -> None:
    if fields["features"] == "":  # the server would take an empty field for one that is not set
        fields = {**fields, "features": "[]"}
    with connected(url) as client:
        with progress_bars() as bars, upload(file, bars) as files:
            client.get("/models", params={"limit": 1})  # a wrong key is found before the upload
            queued = client.post("/train", data=_given(fields), files=files).json()
            model = _followed(client, queued, bars)
        _print_model(client, model, as_json)
    if model["status"] != "ready":
        why = f": {model['error']['detail']}" if model["error"] else "."
        raise Problem("not_ready", f"Training ended as {model['status']}{why}")


def predict(url: str, reference: str, file: str, fields: Fields) -> None:
    path = model_path(reference)
    with connected(url, "GRADSERVE_PREDICT_KEY") as client:
        with progress_bars() as bars, upload(file, bars) as files:
            client.get(f"/v2{path}/ready")  # a wrong key or name is found before the upload
            form = client.build_request("POST", f"{path}/predict", data=_given(fields), files=files)
            answer = client.send(form, stream=True)
        _write(answer)
    output.tell_notes(json.loads(answer.headers.get("Gradserve-Notes", "[]")))


def list_models(url: str, name: str | None, limit: int, as_json: bool) -> None:
    models: list[Json] = []
    cursor = None
    with connected(url) as client:
        while len(models) < limit:
            query = {"name": name, "cursor": cursor, "limit": str(min(limit - len(models), PAGE))}
            page = client.get("/models", params=_given(query)).json()
            models += page["items"]
            if (cursor := page["next"]) is None:
                break
    if as_json:
        output.show_json(models)
    else:
        output.show(*output.model_table(models))
    if cursor:
        output.tell("There are more. --limit lists them.")


def show_model(url: str, reference: str, as_json: bool) -> None:
    with connected(url) as client:
        _print_model(client, model := client.get(model_path(reference)).json(), as_json)
    if model["error"] and not as_json:
        output.show(model["error"]["detail"])


def export(url: str, reference: str, format: str, dialect: str) -> None:
    path, query = f"{model_path(reference)}/export", {"format": format, "dialect": dialect}
    with connected(url) as client, client.stream("GET", path, params=query) as answer:
        _write(answer)


def _followed(client: httpx.Client, model: Json, bars: Progress) -> Json:
    """The model once its job has ended. Ctrl-C cancels the job."""
    path, bar = model_path(model["id"]), bars.add_task("Queued", total=1)
    try:
        while model["status"] in ("queued", "training"):
            bars.update(bar, completed=model["progress"], description=model["status"].title())
            model = client.get(path, params={"wait": 30 if bars.disable else 0.2}).json()
    except KeyboardInterrupt:
        with suppress(Problem):  # it ended meanwhile
            client.post(f"{path}/cancel")
        raise
    return model


def _print_model(client: httpx.Client, model: Json, as_json: bool) -> None:
    if as_json:
        output.show_json(model)
        return
    lines = output.model_lines(model)
    if model["status"] == "ready":
        path = f"{model_path(model['id'])}/summary"
        lines += ["", *client.get(path, headers={"Accept": "text/plain"}).text.splitlines()]
    output.show(*lines)
    output.tell_notes(n for n in model["notes"] if output.printable(n["message"]) not in lines)


def _write(answer: httpx.Response) -> None:
    """Byte for byte, unless to a terminal."""
    if sys.stdout.isatty():
        for line in answer.iter_lines():
            output.show(line)
    else:
        sys.stdout.buffer.writelines(answer.iter_bytes())


def _given(fields: Fields) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value is not None}
