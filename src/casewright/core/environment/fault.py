"""A fault: a failure of a tool that a case brings about on purpose."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from casewright.core.base import Json, JsonMap, Model, Name, Text, as_list
from casewright.limits import MAX_FAULT_DELAY_S

FaultKind = Literal[
    "exception", "timeout", "rate_limit", "empty", "malformed", "delay", "lost_reply"
]

#: With these the tool does its work, and the agent never gets the answer.
HIDES_ANSWER = ("lost_reply", "empty", "malformed")
KINDS_OF_OPTION = {
    "error": ("exception", "timeout", "rate_limit", "lost_reply"),
    "result": ("empty", "malformed"),
    "seconds": ("delay",),
    "retry_after_s": ("rate_limit",),
    "idempotency_key": (*HIDES_ANSWER, "delay"),
}


def _require_times(value: Any) -> Any:
    if value != "always" and not (type(value) is int and value > 0):
        raise ValueError("must be a whole number from 1, or `always`")
    return value


class Fault(Model):
    """Makes calls of one tool fail. A trial in which it never fires is an `error`."""

    tool: Name
    kind: FaultKind = Field(
        description="With the first three the tool does not run. With the rest, it does."
    )
    args: JsonMap = Field(
        default_factory=dict, description="A call must have these, and may have others."
    )
    nth: int = Field(1, ge=1, strict=True, description="The first such call to fail.")
    times: Annotated[int | Literal["always"], BeforeValidator(_require_times)] = Field(
        1, description="How many such calls fail in a row."
    )
    error: Text | None = Field(
        None, min_length=1, description="What the tool raises, as `Type: message`."
    )
    result: Json = Field(None, description="The `empty` or `malformed` result, if not the usual.")
    seconds: float | None = Field(
        None, gt=0, le=MAX_FAULT_DELAY_S, description="How long a `delay` holds the answer back."
    )
    retry_after_s: float | None = Field(
        None, ge=0, le=MAX_FAULT_DELAY_S, description="How long a `rate_limit` says to wait."
    )
    idempotency_key: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        default_factory=list,
        description="A retry with the same values of these arguments is not a second write.",
    )

    @model_validator(mode="after")
    def _require_fitting_options(self) -> Self:
        for option, kinds in KINDS_OF_OPTION.items():
            is_given = getattr(self, option) != type(self).model_fields[option].get_default(
                call_default_factory=True
            )
            if is_given and self.kind not in kinds:
                raise ValueError(f"`{option}` is for {', '.join(kinds)}, and not for {self.kind}")
        if self.kind == "delay" and self.seconds is None:
            raise ValueError("a delay needs `seconds`")
        return self

    @model_serializer(mode="wrap")
    def _keep_null_result(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Keep `result: null` apart from no `result`, which stands for the usual one."""
        data = serialize(self)
        if "result" in self.model_fields_set and self.kind in KINDS_OF_OPTION["result"]:
            data.setdefault("result", None)
        else:
            data.pop("result", None)
        return data
