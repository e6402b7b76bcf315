"""A judging model's replies: strict in the schema that it is given, tolerant in the reading."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    model_validator,
)

from casewright.core.base import as_list

_WORDS = {"true": "pass", "yes": "pass", "passed": "pass"}
_WORDS |= {"false": "fail", "no": "fail", "failed": "fail"}
_VERDICT_KEYS = ("verdict", "pass", "passed")
_REASON_KEYS = ("reason", "reasoning", "explanation")
#: The words of a reason end somewhere, even from a model that would go round in circles.
_LONGEST_REASON = 600


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _normalize_keys(data: dict[str, Any]) -> dict[str, Any]:
    """Put keys in lower case, drop nulls, and give the reason its usual key."""
    given = [(key.casefold(), value) for key, value in data.items() if value is not None]
    if len(data := dict(given)) < len(given):
        raise ValueError("it gives a field twice")
    reasons = [data[key] for key in _REASON_KEYS if isinstance(data.get(key), str)]
    return data | {"reason": reasons[0]} if reasons else data


def _make_strict(schema: dict[str, Any]) -> None:
    """Require every field and allow no others, as providers' strict modes demand."""
    for field in schema["properties"].values():
        field.pop("title", None)
        field.pop("default", None)
    schema.pop("description", None)
    schema.update(required=list(schema["properties"]), additionalProperties=False)


class _Reply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, json_schema_extra=_make_strict, defer_build=True)


Reason = Annotated[str, Field(json_schema_extra={"maxLength": _LONGEST_REASON})]


class Ruling(_Reply):
    """A verdict, a score, or both. The one that is missing follows from the other."""

    reason: Reason = ""
    verdict: Literal["pass", "fail"]
    score: Annotated[
        float,
        # llama.cpp holds a model to a list of numbers, but not to a range. Any in range is read.
        Field(ge=0, le=1, json_schema_extra={"enum": [tenths / 10 for tenths in range(11)]}),
        BeforeValidator(_refuse_bool),
    ]

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: dict[str, Any]) -> dict[str, Any]:
        data = _normalize_keys(data)
        said = {str(data[key]).strip(" .").lower() for key in _VERDICT_KEYS if key in data}
        verdicts = {_WORDS.get(word, word) for word in said}
        if len(verdicts) > 1:
            raise ValueError("it gives two verdicts")
        if verdicts:
            return {"score": float("pass" in verdicts)} | data | {"verdict": verdicts.pop()}
        try:
            score = float(data["score"])
        except (KeyError, TypeError, ValueError, OverflowError):
            raise ValueError("it has no verdict") from None
        # Beside `"correct": false`, a score may only say how sure the judge is of that.
        if score == 0.5 or data.keys() - {"score", "turns", *_REASON_KEYS}:
            raise ValueError("it has no verdict")
        return data | {"verdict": "pass" if score > 0.5 else "fail"}

    @property
    def disputed(self) -> bool:
        return self.score < 0.5 if self.verdict == "pass" else self.score > 0.5


class ConversationRuling(Ruling):
    """A ruling on a conversation. The validation context is its number of turns."""

    verdict: Literal["pass", "fail", "unknown"]  # type: ignore[assignment]
    turns: Annotated[
        list[Annotated[int, BeforeValidator(_refuse_bool)]],
        BeforeValidator(as_list),
        # A small model would go on counting until it was cut off. A longer list is not refused.
        Field(json_schema_extra={"maxItems": 10}),
    ] = []

    @model_validator(mode="after")
    def _validate_turns(self, info: ValidationInfo) -> Self:
        last = info.context or 1
        if last == 1:
            self.turns = [1]
        elif not all(1 <= turn <= last for turn in self.turns):
            raise ValueError("it points to a turn that never took place")
        elif self.verdict == "pass" and not self.turns:
            raise ValueError("it points to no turn that shows its verdict")
        return self


class Mark(_Reply):
    """A score on one dimension. The validation context is its key, if it is the only one."""

    reason: Reason = ""
    score: Annotated[
        float,
        Field(ge=1, le=5, json_schema_extra={"type": "integer", "enum": [1, 2, 3, 4, 5]}),
        BeforeValidator(_refuse_bool),
    ]

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Any, info: ValidationInfo) -> Any:
        """Read `{"clarity": {"score": 4}}` and `{"clarity": 4}` as `{"score": 4}`."""
        if isinstance(data, dict) and "score" not in (data := _normalize_keys(data)):
            data = data.get(str(info.context).casefold(), data)
        return _normalize_keys(data) if isinstance(data, dict) else {"score": data}


class _Marks(_Reply):
    @model_validator(mode="before")
    @classmethod
    def _restore_letter_case(cls, data: dict[str, Any]) -> dict[str, Any]:
        keys = {str(field.alias).casefold(): field.alias for field in cls.model_fields.values()}
        if len(keys) < len(cls.model_fields):
            return data
        return {keys.get(key) or key: value for key, value in _normalize_keys(data).items()}


def keys_for(names: list[str]) -> list[str]:
    """Return a field name for each dimension. Providers allow only some characters in one."""
    plain = [re.fullmatch(r"[A-Za-z][\w-]{0,60}", name, re.A) for name in names]
    return names if all(plain) else [f"dimension_{n}" for n in range(1, len(names) + 1)]


@lru_cache(maxsize=256)
def marks_for(keys: tuple[str, ...]) -> type[BaseModel]:
    """Build a reply model with one `Mark` under each key, in this order."""
    fields: dict[str, Any] = {f"mark_{n}": (Mark, Field(alias=key)) for n, key in enumerate(keys)}
    return create_model("Marks", __base__=_Marks, **fields)
