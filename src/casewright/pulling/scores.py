"""A service's score, annotation or assessment as a record, and as feedback if a user gave it."""

from __future__ import annotations

import json
from typing import Any

from casewright.core import digest
from casewright.errors import CasewrightError
from casewright.files import json_text
from casewright.formats.feedback import feedback_record, is_blank
from casewright.formats.traces.values import number
from casewright.trace_store.records import StoreRecord, is_trace_id, score_record, stored_id
from casewright.traces.sampling import is_rating

_GOOD = ("true", "yes", "pass", "positive", "good", "up", "thumbs up", "like", "👍")
_BAD = ("false", "no", "fail", "negative", "bad", "down", "thumbs down", "dislike", "👎")
_WORDS = dict.fromkeys(_GOOD, 1.0) | dict.fromkeys(_BAD, 0.0)


def score_records(
    trace_id: Any,
    id: Any,
    name: Any,
    value: Any,
    *,
    comment: Any = None,
    correction: Any = None,
    by: Any = None,
) -> list[StoreRecord]:
    """Return the record of a score, or none if it is about a session or anything but a trace."""
    if not (is_trace_id(trace_id) and id and isinstance(name, str)):
        return []
    name = name.encode(errors="replace").decode()
    word = str(value).lower().replace("_", " ").replace("-", " ")
    score, key = _WORDS.get(word, number(value)), digest(id)[:12]
    data = {"feedback_id": key, "trace_id": stored_id(trace_id), "comment": comment}
    data |= {"corrected_output": correction, "submitted_by": by}
    if score is not None and is_rating(name, score):
        data["score"] = max(score, 0)
    elif is_blank(correction):
        return [score_record(trace_id, key, name, score)]
    try:
        feedback = feedback_record(json_text.parse(json.dumps(data))).to_data()
    except CasewrightError:
        feedback = None
    return [score_record(trace_id, key, name, score, feedback)]
