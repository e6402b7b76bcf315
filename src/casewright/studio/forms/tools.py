"""The forms for what names a tool: effects, stubs, faults and approvals."""

from __future__ import annotations

from dataclasses import replace

from casewright.core.check_definition import NameShape
from casewright.core.environment.fault import KINDS_OF_OPTION
from casewright.studio.forms import fields

FAULT_KINDS = {
    "exception": "It fails with an error",
    "timeout": "It times out",
    "rate_limit": "It says that it is too busy",
    "empty": "It works, but answers with nothing",
    "malformed": "It works, but its answer is garbled",
    "delay": "It works, but slowly",
    "lost_reply": "It works, but its answer is lost",
}
ANSWERS = {"yes": "Yes", "no": "No", "not_needed": "It need not ask"}

_TOOL = "Tool", fields.ToolName()
_ARGUMENTS = fields.Table(fields.ValueField("Value", True), "argument", names="arguments")
_ONLY_WITH = "Only for calls with", _ARGUMENTS
_RESULT = fields.ValueField('Such as {"status": "late"}', True)
_ERROR = fields.Text("TimeoutError: no answer")

EFFECTS = fields.Rows(
    fields.RecordField({"tool": _TOOL, "args": ("With", _ARGUMENTS)}),
    "change",
    "None: the agent must change nothing.",
)
STUBS = fields.Rows(
    fields.RecordField(
        {
            "tool": _TOOL,
            "result": ("What it answers", _RESULT),
            "error": ("Or the error that it gives", _ERROR),
            "args": _ONLY_WITH,
            "after": ("Only once these tools have made their change", fields.ToolNames()),
        },
        folded=("error", "args", "after"),
    ),
    "stub",
)
FAULTS = fields.Rows(
    fields.RecordField(
        {
            "tool": _TOOL,
            "kind": ("What goes wrong", fields.Choice(tuple(FAULT_KINDS), labels=FAULT_KINDS)),
            "seconds": ("Seconds of delay", fields.Number()),
            "nth": ("The first call that fails", fields.Number("1")),
            "times": ("How many fail in a row", fields.Number("1, or always")),
            "args": _ONLY_WITH,
            "error": ("The error that it gives", _ERROR),
            "result": ("What it answers", _RESULT),
            "retry_after_s": ("Seconds that it says to wait", fields.Number()),
            "idempotency_key": ("Arguments that make a retry safe", fields.Lines()),
        },
        folded=("nth", "times", "args", "error", "result", "retry_after_s", "idempotency_key"),
        for_kinds=KINDS_OF_OPTION,
    ),
    "fault",
)
APPROVALS = fields.Rows(
    fields.RecordField(
        {
            "tool": _TOOL,
            "answer": ("The person says", fields.Choice(tuple(ANSWERS), labels=ANSWERS)),
            "args": _ONLY_WITH,
            "resume": ("Carry on the paused run, if the agent does not", fields.Flag()),
            "resume_with": ("Carry it on with", fields.ValueField("", True)),
        },
        folded=("args", "resume", "resume_with"),
    ),
    "approval",
)


def offering_tools(field: fields.Field, shape: NameShape) -> fields.Field:
    """Return the field for a check's option that names tools, in place of its plain one."""
    if shape == "calls":
        return EFFECTS
    if isinstance(field, fields.Table):
        values = _ARGUMENTS if isinstance(field.values, fields.Table) else field.values
        return replace(field, names="tools", noun="tool", values=values)
    if isinstance(field, fields.Lines):
        return fields.ToolNames(field.example, groups=field.groups)
    return fields.ToolName() if isinstance(field, fields.Text) else field
