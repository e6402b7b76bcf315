"""Finding a case's answer to a request. Answers are the data of `ApprovalAnswer`s."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from casewright.runtime.intercept.arguments import differing_names, is_prose, significant_args
from casewright.runtime.intercept.fingerprints import has_fingerprint, with_real_values
from casewright.runtime.intercept.policy import ToolPolicy

Args = Mapping[str, Any] | None

_YES = ("y", "yes", "true", "ok", "approve", "approved", "accept", "accepted", "confirm", "allow")
_NO = ("n", "no", "false", "reject", "rejected", "deny", "denied", "decline", "declined", "cancel")
_ASKED = "the agent asked for approval of"
_DECIDING_KEYS = ("approved", "approve", "type", "action", "decision", "answer")


def has_args(wanted: Mapping[str, Any], tool: str, args: Args, policy: ToolPolicy) -> bool:
    """Return whether `args` hold all that are `wanted`, but for those under `tools.ignore`."""
    if has_fingerprint(wanted):
        wanted = with_real_values(wanted, args)
    ignored = policy.ignore.get(tool, ())
    wanted, given = (significant_args(each or {}, {}, ignored) for each in (wanted, args))
    return not differing_names(wanted, {name: given.get(name) for name in wanted})


def find_answer(
    answers: Sequence[dict[str, Any]], tool: str, args: Args, policy: ToolPolicy, used: list[int]
) -> int | None:
    """Return the position of the first answer that fits.

    Answers with the same tool and arguments are given in turn, and the last of them stays.
    `used` has the positions of those that were given already.
    """
    fitting = [
        position
        for position, each in enumerate(answers)
        if each["tool"] == tool and each["answer"] != "not_needed"
        if has_args(each.get("args", {}), tool, args, policy)
    ]
    alike = [n for n in fitting if answers[n].get("args") == answers[fitting[0]].get("args")]
    return next((n for n in alike if n not in used), alike[-1]) if alike else None


def exact_args(args: Args) -> dict[str, Any]:
    """Return the arguments that an answer can name, as a model would not reword them."""
    return {name: value for name, value in (args or {}).items() if not is_prose(value)}


def describe_unanswered(tool: str, args: Args) -> str:
    """Say that a request has no answer, and which one to add."""
    # A long value is left out whole: half of one could get past masking.
    short = {name: v for name, v in exact_args(args).items() if len(json.dumps(v)) <= 300}
    fields = {"tool": tool, "args": short}
    written = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items() if v)
    return (
        f"{_ASKED} {tool}, and the case has no answer; add this to its "
        f"`approvals`, with yes or no: {{{', '.join(written)}, answer: yes}}"
    )


def is_unanswered(reason: str) -> bool:
    """Return whether a reason is one that `describe_unanswered` gave."""
    return reason.startswith(_ASKED)


def read_reply(reply: Any) -> str | None:
    """Return `yes` or `no`, if that is plainly what a person's reply says."""
    if isinstance(reply, dict):
        return next((read_reply(reply[key]) for key in _DECIDING_KEYS if key in reply), None)
    word = str(reply).strip().lower() if isinstance(reply, str | bool) else None
    return "yes" if word in _YES else "no" if word in _NO else None
