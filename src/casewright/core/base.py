"""The base of every model, and the field types that they share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
)

from casewright.core.validation import problems_of
from casewright.errors import CasewrightError
from casewright.limits import MAX_VALUE_DEPTH

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


def _whole_number_as_text(value: Any) -> Any:
    # `id: 7` loses nothing as text. `version: 1.10` would, so floats stay refused.
    return str(value) if type(value) is int else value


def _require_json(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise ValueError("holds half of a surrogate pair, which is not text") from None
    elif isinstance(value, dict | list | tuple):
        if depth >= MAX_VALUE_DEPTH:
            raise ValueError(f"is nested more than {MAX_VALUE_DEPTH} levels deep")
        if not isinstance(value, dict):
            return [_require_json(item, depth + 1) for item in value]
        try:
            keys = "".join(value)
        except TypeError:
            raise ValueError("holds a key that is not text") from None
        _require_json(keys)
        return {key: _require_json(item, depth + 1) for key, item in value.items()}
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"holds {value}, which JSON cannot express")
    elif not (value is None or isinstance(value, int)):
        raise ValueError(f"holds a {type(value).__name__}, which is not a JSON value")
    return value


Text = Annotated[str, BeforeValidator(_whole_number_as_text)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=500),
    BeforeValidator(_whole_number_as_text),
]
Json = Annotated[Any, AfterValidator(_require_json)]
JsonMap = Annotated[dict[str, Any], AfterValidator(_require_json)]


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 time. A bare date is midnight, and a time with no zone is UTC."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _iso_time(value: Any) -> str:
    text = value.isoformat() if isinstance(value, date) else value
    try:
        parse_time(text)
    except (TypeError, ValueError):
        raise ValueError("must be a date or time like 2025-06-01 or 2025-06-01T09:30:00Z") from None
    return str(text)


IsoTime = Annotated[str, BeforeValidator(_iso_time)]


class _Meta(ModelMetaclass):
    # Not `__init__`: pydantic would call that for nested models too, and stop at the first.
    def __call__(cls, *args: Any, **fields: Any) -> Any:
        fields = cls._convert_keywords(fields)  # type: ignore[attr-defined]
        try:
            return super().__call__(*args, **fields)
        except ValidationError as error:
            raise CasewrightError(problems_of(error, cls, fields)) from None


class Model(BaseModel, metaclass=_Meta):
    """Frozen data that refuses unknown keys, and reports mistakes as `CasewrightError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def _convert_keywords(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Convert a constructor's keywords, in a model that takes another spelling of them too."""
        return fields

    @classmethod
    def from_data(cls, data: Any, context: Mapping[str, Any] | None = None) -> Self:
        """Build one from parsed JSON. Each problem's `path` leads into `data`."""
        try:
            return cls.model_validate(data, context=context)
        except ValidationError as error:
            raise CasewrightError(problems_of(error, cls, data)) from None

    def to_data(self) -> dict[str, Any]:
        """Return JSON values, without the fields that are at their default."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values for some fields. The values are not validated."""
        return self.model_copy(update=changes)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def can_fail(value: Any) -> Any:
    if not (value.strip() if isinstance(value, str) else value):
        raise ValueError("is empty, so this check could never fail")
    return value


Word = Annotated[Text, AfterValidator(can_fail)]


Words = Annotated[list[Word], BeforeValidator(as_list), AfterValidator(can_fail)]
