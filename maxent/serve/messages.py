"""The shapes of requests and answers, and reading a request within its limits."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect

from maxent.errors import clipped

T = TypeVar("T")
FiniteNumber = Annotated[float, Field(allow_inf_nan=False)]
JsonLabel = str | int | float | bool
Scalar = str | bool | int | FiniteNumber | None
JsonDocument = dict[str, Scalar | list[Scalar] | dict[str, Scalar]]


class BatchRequest(BaseModel):
    """The body of a request for several predictions."""

    model_config = ConfigDict(extra="forbid")

    documents: list[str | JsonDocument] = Field(fail_fast=True)


class Ranked(BaseModel):
    """One of the likeliest labels."""

    label: JsonLabel
    probability: float


class PredictionResponse(BaseModel):
    """The answer for one document."""

    label: JsonLabel | list[JsonLabel] = Field(description="A list from a multi-label model.")
    probability: float
    status: Literal["ok", "uncertain", "unfamiliar", "no_evidence"]
    top: list[Ranked] = Field(default_factory=list, description="Present when ?top= asks for it.")


class BatchResponse(BaseModel):
    """The answers for several documents, in order."""

    predictions: list[PredictionResponse]


class Refusal(BaseModel):
    """The reason why a request was refused."""

    detail: str


class Body(Generic[T]):
    """A JSON body. FastAPI's own reading has no limit on size, and takes longer than classifying does."""

    def __init__(self, shape: Any, example: T | dict[str, Any]) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(shape)
        self._example = example

    @property
    def openapi(self) -> dict[str, Any]:
        content = {"schema": self._adapter.json_schema(), "example": self._example}
        return {"requestBody": {"required": True, "content": {"application/json": content}}}

    async def read(self, request: Request, limit: int) -> tuple[T, int]:
        """The body, and its size in bytes."""
        content = bytearray()
        try:
            async for chunk in request.stream():
                content += chunk
                if len(content) > limit:
                    raise HTTPException(413, f"The request is over the limit of {limit:,} bytes. Send less at a time.")
            return self._adapter.validate_json(content, strict=True), len(content)
        except ClientDisconnect:
            raise HTTPException(400, "The request ended before its body did.") from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(clipped, first["loc"][: 2 if first["loc"][:1] == ("documents",) else 1])) or "The body"
            example = TypeAdapter(Any).dump_json(self._example).decode()
            status = 400 if first["type"] == "json_invalid" else 422
            raise HTTPException(status, f"{where}: {first['msg']}. Send JSON such as {example}.") from None
