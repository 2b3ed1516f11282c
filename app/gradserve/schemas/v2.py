"""The Open Inference Protocol's messages. Fields that a client adds are ignored."""

from typing import Annotated, Any, Literal

from pydantic import Field, SkipValidation

from gradserve.schemas.base import Schema

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Size = Annotated[int, Field(strict=True, ge=0, lt=2**63)]


class InputParameters(Schema):
    binary_data_size: Size | None = Field(None, description="Bytes that follow the JSON.")


class InputTensor(Schema):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: SkipValidation[list[Any]] | None = Field(None, description="Row by row, flat or nested.")


class OutputParameters(Schema):
    binary_data: bool | None = None


class RequestedOutput(Schema):
    name: str
    parameters: OutputParameters | None = None


class InferenceRequest(Schema):
    id: str | None = None
    parameters: dict[str, Any] | None = Field(
        None, description="`binary_data_output`, `_interval`, `_interval_of` and `_unseen`."
    )
    inputs: list[InputTensor] = Field(min_length=1, description="One a feature, or one matrix.")
    outputs: list[RequestedOutput] | None = None


class TensorMetadata(Schema):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: InputParameters | None = None
    data: list[float | str | None] | None = Field(
        None, description="null where a note gives the reason."
    )


class InferenceResponse(Schema):
    model_name: str
    model_version: str | None = None
    id: str | None = None
    parameters: dict[str, str] = Field(description="`model_id`, and any `notes` as JSON.")
    outputs: list[OutputTensor]


class ModelMetadata(Schema):
    name: str
    versions: list[str]
    platform: str = "gradserve"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class Live(Schema):
    live: bool = True


class Ready(Schema):
    ready: bool = True


class ModelReady(Ready):
    name: str
