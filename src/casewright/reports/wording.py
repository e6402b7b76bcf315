"""Figures, and what happened in a trial, in the words that every view uses."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any

from casewright.checks.scoring import NOT_CHECKED
from casewright.core import CheckResult, Trial
from casewright.core.agents.model_calls import ModelCallUse
from casewright.core.base import parse_time
from casewright.core.judging import ModelUsage
from casewright.errors import count, some
from casewright.reports.text import one_line

_MOST_READS = 3


def percent(rate: float) -> str:
    """Format a rate. Only a rate of exactly 1 shows as 100%."""
    return "100%" if rate == 1 else f"{min(rate, 0.999):.1%}"


def duration(ms: float) -> str:
    if ms < 999.5:
        return "<1 ms" if ms < 1 else f"{ms:.0f} ms"
    return f"{ms / 1000:,.1f} s"


def dollars(amount: float) -> str:
    if amount >= 1:
        return f"${amount:,.2f}"
    return f"${amount:.6f}" if 0 < amount < 0.001 else f"${amount:,.4f}"


def moment(time: str | None) -> str:
    with suppress(ValueError, OverflowError):
        return f"{parse_time(time or '').astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return one_line(time)


def as_text(value: Any, most: int = 4000, indent: int | None = None) -> str:
    """Return a JSON value as text, cut at `most` characters."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    if len(text) > most:
        return f"{text[:most]} ... ({len(text):,} characters; the JSON report has it all)"
    return text


def label_of(check: CheckResult) -> str:
    name = check.name if check.turn is None else f"turn {check.turn}, {check.name}"
    return f"{name} (after the divergence)" if check.diverged else name


def is_critical_failure(check: CheckResult) -> bool:
    return check.critical and check.status == "failed"


def critical_mark(check: CheckResult) -> str:
    return " (critical)" if is_critical_failure(check) else ""


def refusal_of(reads: Sequence[str]) -> str:
    """Say which reads replay refused, or return nothing if there are none."""
    if not reads:
        return ""
    verb, them = ("was", "it") if len(reads) == 1 else ("were", "them")
    named = some([one_line(read, 120) for read in reads], _MOST_READS)
    return f"{count(len(reads), 'read')} {verb} refused, as the snapshot lacks {them}: {named}"


def causes_of(trial: Trial) -> list[str]:
    """Return what kept a trial from passing, other than its checks."""
    causes = trial.reason, trial.obstacle.reason if trial.obstacle else None
    return [cause for cause in dict.fromkeys(causes) if cause]


def reasons_of(trial: Trial) -> list[str]:
    """Say why a trial did not pass, with a line for each cause."""
    return causes_of(trial) + [
        f"{label_of(check)}: {check.reason}{critical_mark(check)}"
        for check in sorted(trial.checks, key=lambda check: check.diverged)
        if check.status != "passed"
        and check.reason != NOT_CHECKED
        and not (trial.reason and trial.reason in check.reason)
    ]


def course_of(trial: Trial) -> list[str]:
    """Say where a conversation went wrong, and why a simulated one ended."""
    facts = [f"it first went wrong at turn {trial.diverged_at}"] if trial.diverged_at else []
    if trial.trace and trial.trace.simulation:
        if "said_last_time" in trial.trace.simulation.traits:
            scripted = sum(turn.reasoning is None for turn in trial.trace.turns)
            facts.append(f"the user left the script after turn {scripted}")
        facts.append(trial.trace.simulation.ending)
    return facts


def path_of(trial: Trial) -> str:
    return " > ".join(call.name for call in trial.trace.seen_calls) if trial.trace else ""


def usage_of(usage: ModelUsage, *, priced: bool = True) -> str:
    parts = [count(usage.calls, "call")]
    parts += [f"{usage.cached:,} from the cache"] if usage.cached else []
    if usage.input_tokens and usage.output_tokens is not None:
        parts.append(count(usage.input_tokens + usage.output_tokens, "token"))
    if priced:
        parts.append("cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd))
    return ", ".join(parts)


def reuse_of(use: ModelCallUse) -> str:
    """Describe how many model calls were replayed, and what that saved."""
    counts = f"{use.replayed:,} replayed, {use.live:,} live"
    saved = [count(use.saved_tokens, "token")] if use.saved_tokens else []
    saved += [dollars(use.saved_cost_usd)] if use.saved_cost_usd else []
    saved += [f"{duration(use.saved_ms)} of the model's time"] if use.saved_ms else []
    return f"{counts}; saved {', '.join(saved)}" if saved else counts


def spent_on(trial: Trial) -> str:
    """Describe the agent's time, its model calls and its cost, as far as they are known."""
    if (trace := trial.trace) is None:
        return ""
    parts = [] if trace.latency_ms is None else [duration(trace.latency_ms)]
    parts += [count(trace.steps, "model call")] if trace.steps else []
    parts += [count(trace.tokens, "token")] if trace.tokens else []
    parts += [dollars(trial.spent_usd)] if trial.spent_usd else []
    if trial.model_calls and trial.model_calls.replayed:
        parts.append(f"{count(trial.model_calls.replayed, 'call')} replayed")
    return ", ".join(parts)
