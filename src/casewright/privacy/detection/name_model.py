"""People's names in free text, by a small model that runs on this machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from casewright.errors import CasewrightError, missing_extra
from casewright.privacy.findings import TextSpan

_MODEL = "dslim/bert-base-NER"
# The model reads 512 tokens, and a token is at least one character.
_PIECE = re.compile(r".{1,500}(?:\Z|(?<=[.!?\n])\s)|.{1,500}\s|.{1,500}", re.S)
_BETWEEN = re.compile(r" (?:[A-Z]\.? )?|[.'’-] ?")


@cache
def recogniser() -> Any:
    """Load `CASEWRIGHT_NAMES_MODEL` (a hub name or a folder), downloading it on first use."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import torch  # noqa: F401
        import transformers
    except ImportError:
        raise missing_extra("finding names", "local") from None
    model = os.environ.get("CASEWRIGHT_NAMES_MODEL") or _MODEL
    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    try:
        return library.pipeline("token-classification", model, aggregation_strategy="first")
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        hint = "set CASEWRIGHT_NAMES_MODEL to a folder that holds it"
        raise CasewrightError(f"cannot load the model {model}: {reason}", hint) from None


def find_names(text: str) -> list[TextSpan]:
    spans: list[TextSpan] = []
    for piece in _PIECE.finditer(text):
        for start, end in _find_people(piece[0]):
            start, end = start + piece.start(), end + piece.start()
            if spans and _BETWEEN.fullmatch(text, spans[-1].end, start):
                start = spans.pop().start
            spans.append(TextSpan(start, end, "name"))
    return [span for span in spans if span.end - span.start > 1]


def _find_people(text: str) -> Iterator[tuple[int, int]]:
    # One word in lower case, or with digits or underscores in it, is a code and not a sentence.
    if not re.search(r"[^\W\d_]{2}", text) or re.fullmatch(r"[a-z]*|\S*[\d_]\S*", text):
        return
    # The model leans on capitals, which chat often lacks.
    if (text.islower() or text.isupper()) and len(titled := text.title()) == len(text):
        text = titled
    for entity in recogniser()(text):
        if entity["entity_group"] == "PER":
            yield entity["start"], entity["end"]
