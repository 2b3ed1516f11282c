"""The Open Inference Protocol, version 2, with Triton's binary tensors."""

from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Request, Response

from gradserve.errors import Invalid, quoted
from gradserve.features.outcome import Outcome
from gradserve.model.answers import Column, outputs_of
from gradserve.model.findings import refuses
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.v2 import (
    Datatype,
    InferenceRequest,
    InferenceResponse,
    Live,
    ModelMetadata,
    ModelReady,
    Ready,
    ServerMetadata,
    TensorMetadata,
)
from gradserve.server.api import examples
from gradserve.server.api.bodies import Body, received
from gradserve.server.api.context import App, Context, Reference
from gradserve.server.api.documentation import answers, takes_json
from gradserve.server.api.fields import once_each, validated
from gradserve.server.api.predictions import to_json
from gradserve.server.api.tensors import JSON_LENGTH, as_bytes, read_request
from gradserve.server.api.usage import reporting
from gradserve.service.registry.models import list_models
from gradserve.service.serving.requests import predictor_for, score_tensors

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

VERSIONS = 100  # the newest that metadata lists

Version = Annotated[str, Path(openapi_examples={"first": {"value": "1"}})]

_PREDICTION = {"name": "prediction", "datatype": "FP64"}
_INPUTS = [{"name": name, "datatype": "FP64"} for name in examples.ROW]
_METADATA = answers(
    {
        "name": "example",
        "versions": ["1"],
        "platform": "gradserve",
        "inputs": [{**tensor, "shape": [-1]} for tensor in _INPUTS],
        "outputs": [{**_PREDICTION, "shape": [-1]}],
    }
)
_READY = answers({"name": "example", "ready": True})
_INFER: dict[str, Any] = {
    "response_model": InferenceResponse,
    "responses": answers(
        {
            "model_name": "example",
            "model_version": "1",
            "parameters": {"model_id": examples.MODEL["id"]},
            "outputs": [{**_PREDICTION, "shape": [1], "data": examples.PREDICTIONS["predictions"]}],
        },
        text="application/octet-stream",
    ),
    "openapi_extra": takes_json(
        InferenceRequest,
        {"inputs": [{**t, "shape": [1], "data": [examples.ROW[t["name"]]]} for t in _INPUTS]},
    ),
}


@router.get(
    "",
    summary="Describe the server",
    responses=answers(
        {"name": "gradserve", "version": "1.0", "extensions": ["binary_tensor_data"]}
    ),
)
async def v2_server(request: Request) -> ServerMetadata:
    version = request.app.version
    return ServerMetadata(name="gradserve", version=version, extensions=["binary_tensor_data"])


@router.get("/health/live", summary="Is the server alive?", responses=answers({"live": True}))
async def v2_live() -> Live:
    return Live()


@router.get("/health/ready", summary="Is the server ready?", responses=answers({"ready": True}))
def v2_ready(app: App) -> Ready:
    app.backend.check()
    return Ready()


@router.get("/models/{id}", summary="Describe a model's tensors", responses=_METADATA)
def v2_model(reference: Reference, app: App) -> ModelMetadata:
    model, fitted = app.cache.find(reference)
    name = model.name
    ready = list_models(app.backend, VERSIONS, None, name, "ready").items if name else []
    return ModelMetadata(
        name=name or model.id,
        versions=[str(each.version) for each in reversed(ready)],
        inputs=[
            TensorMetadata(
                name=feature, datatype="FP64" if kind == "number" else "BYTES", shape=[-1]
            )
            for feature, kind in fitted.encoding.types.items()
        ],
        outputs=_described(fitted.encoding.outcome),
    )


def _described(outcome: Outcome) -> list[TensorMetadata]:
    kind: Datatype = "BYTES" if outcome.name == "multinomial" else "FP64"
    outputs = [TensorMetadata(name="prediction", datatype=kind, shape=[-1])]
    if classes := len(outcome.classes):
        outputs.append(TensorMetadata(name="label", datatype="BYTES", shape=[-1]))
        outputs.append(TensorMetadata(name="probabilities", datatype="FP64", shape=[-1, classes]))
    return outputs


@router.get(
    "/models/{id}/versions/{version}", summary="Describe a version's tensors", responses=_METADATA
)
def v2_version(reference: Reference, version: Version, app: App) -> ModelMetadata:
    return v2_model(f"{reference}@{version}", app)


@router.get("/models/{id}/ready", summary="Is a model ready?", responses=_READY)
def v2_model_ready(reference: Reference, app: App) -> ModelReady:
    model = app.cache.find(reference).model
    return ModelReady(name=model.name or model.id)


@router.get(
    "/models/{id}/versions/{version}/ready", summary="Is a version ready?", responses=_READY
)
def v2_version_ready(reference: Reference, version: Version, app: App) -> ModelReady:
    return v2_model_ready(f"{reference}@{version}", app)


@router.post("/models/{id}/infer", summary="Predict from tensors", **_INFER)
async def v2_infer(reference: Reference, request: Request, app: App) -> Response:
    """Send an input for each feature, or one `[N, k]` matrix in the order of the features."""
    async with received(request, app) as body:
        infer = partial(_infer, app, reference, request, body)
        return await app.predictions.read(request, body, infer)


@router.post("/models/{id}/versions/{version}/infer", summary="Predict with a version", **_INFER)
async def v2_version_infer(
    reference: Reference, version: Version, request: Request, app: App
) -> Response:
    return await v2_infer(f"{reference}@{version}", request, app)


def _infer(app: Context, reference: str, request: Request, body: Body) -> Response:
    asked, tensors = read_request(body, request.headers)
    model, predictor = predictor_for(app.cache, reference, _options(asked, body.fields))
    report = reporting(request.scope, model)
    scores = score_tensors(predictor, tensors)
    report(len(scores.predictions), scores.findings)
    one_row = len(scores.predictions) == 1
    notes = predictor.notes(scores.findings, one_row)
    if one_row and notes and refuses(notes[0]):
        raise Invalid(notes[0].code, notes[0].message)
    parameters = {"model_id": model.id}
    outcome = predictor.model.encoding.outcome
    if outcome.classes:
        parameters["classes"] = orjson.dumps(outcome.classes).decode()
    if notes:  # the protocol's parameters hold no lists
        parameters["notes"] = orjson.dumps([note.model_dump() for note in notes]).decode()
    about = {
        "model_name": model.name or model.id,
        "model_version": model.version and str(model.version),
        "id": asked.id,
        "parameters": parameters,
    }
    outputs = _wanted(asked, outputs_of(outcome, scores))
    return _response({k: v for k, v in about.items() if v is not None}, outputs)


def _options(asked: InferenceRequest, query: dict[str, str]) -> PredictOptions:
    own = [item for item in (asked.parameters or {}).items() if item[0].startswith("_")]
    options = validated(PredictOptions, once_each([*query.items(), *own]))
    if options.explain:
        raise Invalid("invalid_request", "For _explain, use POST /models/{id}/predict.")
    return options


def _wanted(asked: InferenceRequest, outputs: dict[str, Column]) -> dict[str, tuple[Column, bool]]:
    """Each output that is wanted, and whether as bytes."""
    wanted = {
        o.name: o.parameters.binary_data if o.parameters else None for o in asked.outputs or []
    }
    if unknown := [name for name in wanted if name not in outputs]:
        detail = f"There is no output {quoted(*unknown)}. Ask for {quoted(*outputs)}"
        raise Invalid("unknown_output", f"{detail}, or with _interval for lower or upper.")
    usually = (asked.parameters or {}).get("binary_data_output") is True
    return {
        name: (outputs[name], usually if binary is None else binary)
        for name, binary in (wanted or dict.fromkeys(outputs)).items()
    }


def _response(about: dict[str, Any], outputs: dict[str, tuple[Column, bool]]) -> Response:
    tensors: list[dict[str, Any]] = []
    tail = []
    for name, (values, binary) in outputs.items():
        text = values.dtype == object
        tensor = {"name": name, "datatype": "BYTES" if text else "FP64", "shape": values.shape}
        if binary:
            tail.append(as_bytes(values))
            tensors.append(tensor | {"parameters": {"binary_data_size": len(tail[-1])}})
        else:
            tensors.append(tensor | {"data": values.tolist() if text else values.ravel()})
    head = to_json({**about, "outputs": tensors})
    if not tail:
        return Response(head, media_type="application/json")
    headers = {JSON_LENGTH: str(len(head))}
    return Response(b"".join([head, *tail]), headers=headers, media_type="application/octet-stream")
