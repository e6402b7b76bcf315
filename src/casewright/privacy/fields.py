"""Which fields of a case or a trial are masked. A field that is not listed here is."""

from __future__ import annotations

from typing import Any, TypeVar

from casewright.core import (
    Call,
    Case,
    CheckResult,
    Fault,
    Message,
    Model,
    RecordedCall,
    RecordedError,
    Review,
    Simulated,
    Staleness,
    Stub,
    Trace,
    TraceTurn,
    Trial,
    Turn,
)
from casewright.core.agents.model_calls import ModelCallUse
from casewright.core.environment.approvals import ApprovalAnswer, ApprovalRequest, Pause
from casewright.core.environment.state import DataState, RowChange
from casewright.core.judging import ModelUsage
from casewright.core.labelled import Judged, LabelledRecord
from casewright.core.tolerance import Quarantine
from casewright.errors import DataPath
from casewright.privacy.detection.words import word_set
from casewright.privacy.expectations import mask_expect
from casewright.privacy.masking_pass import MaskingPass

M = TypeVar("M", bound=Model)

#: Ruling these out is several times quicker than asking pydantic whether a value is a model.
_PLAIN = (str, dict, list, int, float)
_UNTOUCHED: dict[type, frozenset[str]] = {
    Case: word_set("id split now data without snapshot recorded lookalikes source pass_rule"),
    DataState: word_set("name"),
    RowChange: word_set("key references new_tokens"),
    Turn: word_set("recorded"),
    Quarantine: word_set("until"),
    Review: word_set("status by"),
    Message: word_set("role tool"),
    RecordedCall: word_set("tool"),
    Stub: word_set("tool after function"),
    Fault: word_set("tool kind nth times seconds retry_after_s idempotency_key"),
    ApprovalAnswer: word_set("tool answer"),
    ApprovalRequest: word_set("tool answer via at_ms"),
    Pause: word_set("by code_hash"),
    RecordedError: word_set("type"),
    Trial: word_set("case case_hash repetition status input_hash tags domain parent pass_rule"),
    ModelCallUse: frozenset(ModelCallUse.model_fields),
    ModelUsage: frozenset(ModelUsage.model_fields),
    CheckResult: word_set("name status score turn shown_in faults"),
    Trace: word_set("name started_at now scores"),
    LabelledRecord: word_set("id case check turn split tags by"),
    Judged: word_set("judge score"),
    Simulated: word_set("ended"),
    Staleness: word_set("part renamed dropped added"),
    TraceTurn: word_set("steps latency_ms"),
    Call: word_set("name start_ms end_ms batch stub fault fault_position"),
}


def mask_fields(masking: MaskingPass, model: M, path: DataPath = ()) -> M:
    """Mask the fields of `model`. If none changes, return the same object."""
    fields = vars(model)
    untouched = _UNTOUCHED.get(type(model), ())
    changes = {}
    for name, old in fields.items():
        if not old or old is True or name in untouched:
            continue
        at = (*path, name)
        new: Any
        if name == "expect":
            new = mask_expect(masking, old, at)
        elif type(model) is Case and name == "tags":
            new = [masking.label(tag, (*at, n)) for n, tag in enumerate(old)]
            new = old if new == old else list(dict.fromkeys(new))
        elif (type(model), name) in ((Case, "domain"), (Trace, "id")):
            new = masking.label(old, at)
        elif type(old) not in _PLAIN and isinstance(old, Model):
            new = mask_fields(masking, old, at)
        elif type(old) is list and isinstance(old[0], Model):
            new = [mask_fields(masking, item, (*at, n)) for n, item in enumerate(old)]
        else:
            # A tool's name says whose `name` is in its arguments and its result.
            tool = fields.get("tool") or (type(model) is Call and fields["name"])
            new = masking.value(
                old, at, None, tool or fields.get("table") or fields.get("query") or name
            )
        if new is not old and new != old:
            changes[name] = new
    return model.replace(**changes) if changes else model
