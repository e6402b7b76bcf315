"""Moving YAML, comments and all, between an item of a list and a document of its own."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from casewright.errors import CasewrightError
from casewright.files import yaml_text
from casewright.files.matching import same
from casewright.files.yaml_splice import comments_in
from casewright.files.yaml_writer import dump

_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")


def item_as_document(item: str, value: Any) -> str:
    """Return a document that holds `value`, from the text of a list with that one item."""
    above, body = _split(item)
    body = re.sub(r"(?m)^ {1,2}", "", " " + body.removeprefix("-"))
    return _checked(above + body.lstrip("\n"), value, item)


def document_as_item(document: str, value: Any) -> str:
    """Return a list whose one item is `value`, from the text of a document that holds it."""
    above, body = _split(document)
    indented = re.sub(r"(?m)^(?=.)", "  ", body)
    return _checked(f"{above}-{indented[1:]}", [value], document)


def _split(text: str) -> tuple[str, str]:
    above = _LEADING_COMMENTS.match(text)
    assert above
    return above[0], text[above.end() :]


def _checked(text: str, value: Any, source: str) -> str:
    """Return `text` if it says `value`. Otherwise write that afresh, below the comments."""
    with suppress(CasewrightError):
        if same(yaml_text.parse(text), value):
            return text
    return "".join(f"{comment}\n" for comment in comments_in(source)) + dump(value)
