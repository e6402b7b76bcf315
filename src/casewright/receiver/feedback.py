"""Users' feedback, as an application posts it, as records for the store."""

from __future__ import annotations

from typing import Any

from casewright.core import digest
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.formats.feedback import feedback_record
from casewright.receiver.requests import DecodedRequest, bad_request
from casewright.trace_store.records import StoreRecord, is_trace_id, score_record, stored_id

_SCORE_NAME = "user_feedback"
_MOST_PROBLEMS = 10


def decode_feedback(body: bytes) -> DecodedRequest:
    """Read one record or a list of them, all or none."""
    try:
        data = json_text.parse(body.decode("utf-8-sig"))
    except UnicodeError:
        raise bad_request("the body is not UTF-8") from None
    except CasewrightError as error:
        raise bad_request(str(error)) from None
    records, problems = [], list[Problem]()
    for index, item in enumerate(data if isinstance(data, list) else [data]):
        try:
            records.append(_record(item))
        except CasewrightError as error:
            place = (index,) if isinstance(data, list) else ()
            problems += (problem.under(*place) for problem in error.problems)
        if len(problems) >= _MOST_PROBLEMS:
            break
    if problems:
        raise bad_request("\n".join(map(str, problems)))
    return DecodedRequest(records, len(records))


def _record(item: Any) -> StoreRecord:
    if not isinstance(item, dict) or not is_trace_id(item.get("trace_id")):
        raise CasewrightError("a record needs the `trace_id` of the answer that it is about")
    trace_id = stored_id(item["trace_id"])
    feedback = feedback_record(item | {"feedback_id": item.get("feedback_id") or "unnamed"})
    if not item.get("feedback_id"):  # A user who changes their mind replaces what they had said.
        feedback = feedback.replace(feedback_id=digest([trace_id, feedback.submitted_by])[:12])
    value = None if feedback.rating else feedback.score
    if value is None and (feedback.rating or feedback.corrected_output is not None):
        value = float(feedback.positive)
    return score_record(trace_id, feedback.feedback_id, _SCORE_NAME, value, feedback.to_data())
