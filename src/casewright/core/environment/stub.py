"""A stub: a tool's answer that a person wrote."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from casewright.core.base import Json, JsonMap, Model, Name, Text, as_list
from casewright.errors import CasewrightError
from casewright.runtime.references import split_reference


def _require_reference(reference: str) -> str:
    try:
        split_reference(reference)
    except CasewrightError:
        raise ValueError("must be module:function or path/to/file.py:function") from None
    return reference


class Stub(Model):
    """An answer for calls of one tool: a `result`, an `error`, or what a `function` returns."""

    tool: Name
    args: JsonMap = Field(
        default_factory=dict, description="A call must have these, and may have others."
    )
    after: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        default_factory=list, description="Answer only once these writes have taken place."
    )
    result: Json = Field(None, description="What the tool returns: any JSON value.")
    error: Text | None = Field(
        None, min_length=1, description="What the tool raises, as `Type: message`."
    )
    function: Annotated[Name, AfterValidator(_require_reference)] | None = Field(
        None, description="`module:name`, called with the call's arguments."
    )

    @model_validator(mode="after")
    def _require_one_answer(self) -> Self:
        given = sum(value is not None for value in (self.result, self.error, self.function))
        if given > 1 or not (given or "result" in self.model_fields_set):
            raise ValueError("a stub needs exactly one of `result`, `error` and `function`")
        return self

    @model_serializer(mode="wrap")
    def _keep_null_result(self, serialize: SerializerFunctionWrapHandler) -> Any:
        data = serialize(self)
        if self.error is None and self.function is None:
            data.setdefault("result", None)
        return data
