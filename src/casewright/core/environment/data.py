"""A suite's or a case's data, of which each trial gets a private copy."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    GetJsonSchemaHandler,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic_core import CoreSchema

from casewright.core.base import Model, Name

DataKind = Literal["sqlite", "json", "folder", "postgres"]
#: Not `DATABASE_URL`, which usually names a database that matters.
DEFAULT_SERVER = "CASEWRIGHT_POSTGRES_URL"


def _matching(pattern: str, complaint: str) -> AfterValidator:
    def require(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII | re.DOTALL):
            raise ValueError(complaint)
        return text

    return AfterValidator(require)


_Variable = Annotated[
    Name, _matching(r"[A-Za-z_]\w*", "must be the name of an environment variable, not its value")
]
_Path = Annotated[
    Name, _matching(r"(?!.*(://|\x00)).*", "must be a file or a folder; a URL is never stored")
]
_Scheme = Annotated[Name, _matching(r"[a-z][\w+.-]*", "must be like sqlite or postgresql+psycopg")]
_Hash = Annotated[Name, _matching("[0-9a-f]{64}", "must be a SHA-256 hash, in hex")]


class DataSource(Model):
    """A SQLite file, a JSON file, a folder, or a SQL file that builds a database."""

    path: _Path = Field(description="Relative to the suite's folder.")
    kind: DataKind | None = Field(
        None, description="By default, what the file is. A `.sql` file is for `postgres`."
    )
    env: _Variable | None = Field(None, description="Holds the copy's path or URL in a trial.")
    scheme: _Scheme | None = Field(
        None, description="The agent gets a URL that starts so, such as `sqlite`."
    )
    server: _Variable = Field(
        DEFAULT_SERVER, description="The variable that holds the PostgreSQL server's URL."
    )
    allow_pii: bool = Field(False, description="The personal data in it is made up and must stay.")
    hash: _Hash | None = Field(None, description="If given, the content must have this hash.")

    @model_validator(mode="before")
    @classmethod
    def _read_short_form(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_serializer(mode="wrap")
    def _write_short_form(self, serialize: SerializerFunctionWrapHandler) -> Any:
        data = serialize(self)
        return data["path"] if list(data) == ["path"] else data

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"anyOf": [{"type": "string", "minLength": 1}, handler(schema)]}


#: Data by the name that `casewright.data` and the checks know it by.
DataSources = dict[Name, DataSource]
