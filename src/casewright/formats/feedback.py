"""Users' feedback on an agent's answers: a list of records in JSON, YAML or JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from casewright.core.base import Json, JsonMap, Model, Name, Text
from casewright.core.validation import kind_of
from casewright.errors import CasewrightError, Problem
from casewright.files.documents import read_document
from casewright.trace_store.database import is_store
from casewright.trace_store.records import StoreRecord
from casewright.trace_store.store import TraceStore


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class Feedback(Model):
    """One user's feedback on one answer."""

    feedback_id: Name
    input: Json = None
    output: Json = None
    rating: Annotated[Literal["positive", "negative"] | None, BeforeValidator(_folded)] = None
    score: float | None = Field(None, ge=0, le=1)
    corrected_output: Json = None
    comment: Text = ""
    trace_id: Name | None = None
    run_id: Name | None = None
    submitted_by: Text | None = None
    tags: list[Name] = Field(default_factory=list)
    domain: Name | None = None
    metadata: JsonMap = Field(default_factory=dict)

    @property
    def positive(self) -> bool:
        """Whether it is positive, by its rating or else by its score."""
        if self.rating:
            return self.rating == "positive"
        return self.score is not None and self.score >= 0.5


def read_feedback(path: Path) -> list[Feedback]:
    """Read every record of a file or a trace store, or raise every problem in it."""
    if is_store(path):
        with TraceStore(path) as store:
            return feedback_in(store.scores())
    document = read_document(path)
    wrapped = isinstance(document.data, dict) and "feedback" in document.data
    items, at = (document.data["feedback"], ("feedback",)) if wrapped else (document.data, ())
    if not isinstance(items, list):
        message = f"expected a list of feedback records, found {kind_of(items)}"
        raise document.error([Problem(message, 'write [...] or {"feedback": [...]}', path=at)])
    records: dict[str, Feedback] = {}
    problems: list[Problem] = []
    for index, item in enumerate(items):
        try:
            record = feedback_record(item)
            if records.setdefault(record.feedback_id, record) is not record:
                raise CasewrightError(
                    Problem("an earlier record has this id", path=("feedback_id",))
                )
        except CasewrightError as error:
            problems += (problem.under(*at, index) for problem in error.problems)
    if problems:
        raise document.error(problems)
    return list(records.values())


def feedback_in(scores: Iterable[StoreRecord]) -> list[Feedback]:
    """Return the users' feedback among a trace store's scores."""
    given = (json.loads(score.body)["feedback"] for score in scores)
    return [Feedback.from_data(data) for data in given if data]


def feedback_record(item: Any) -> Feedback:
    """Read one record as a form or an export writes it."""
    if not isinstance(item, dict):
        return Feedback.from_data(item)  # Raises.
    # Forms and databases write an empty field as null or as blank text.
    given = {key: value for key, value in item.items() if not is_blank(value)}
    # Exports have columns of their own. Only one that looks like a slip for ours is refused.
    absent = [name for name in Feedback.model_fields if name not in item]
    others = {
        key: given.pop(key)
        for key in list(given)
        if key not in Feedback.model_fields
        and not get_close_matches(key[:50].lower(), absent, n=1, cutoff=0.85)
    }
    record = Feedback.from_data(given)
    if not item.keys() & {"rating", "score", "corrected_output"}:
        raise CasewrightError("a record needs `rating`, `score` or `corrected_output`")
    return record.replace(metadata=others | record.metadata)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
