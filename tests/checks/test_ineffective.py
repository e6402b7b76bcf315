"""Options under which a check would quietly check less than it seems to."""

import pytest

from casewright import CasewrightError
from casewright.checks import Catalogue


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"json_schema": {"type": "object", "require": ["a"]}}, "did you mean 'required'"),
        ({"json_schema": {"properties": {"a": {"minlength": 3}}}}, "properties.a.minlength"),
        ({"json_schema": {"anyOf": [{"items": {"max_items": 3}}]}}, "did you mean 'maxItems'"),
        ({"json_schema": {"total": "number"}}, "any JSON would fit"),
        ({"no_pii": False}, "cannot be switched off"),
    ],
)
def test_is_refused(expect, message):
    with pytest.raises(CasewrightError, match=message):
        Catalogue().bind(expect)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": "object", "nullable": True, "example": {"typ": 1}, "x-types": 1, "id": "a"},
        {"properties": {"require": {"const": {"typ": 1}}}, "if": {}, "then": {}, "$defs": {}},
    ],
)
def test_extensions_and_data_in_a_schema_are_not_keywords(schema):
    assert Catalogue().bind({"json_schema": schema})
