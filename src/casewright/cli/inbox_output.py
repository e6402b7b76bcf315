"""Printing the inbox: its groups, a conversation, a test and the rates. All come masked."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casewright.cli.output import show, show_dry_run, show_json, show_next, show_table, warn
from casewright.errors import count
from casewright.reports.text import one_line

if TYPE_CHECKING:
    from casewright.triage.conversations import MaskedConversation
    from casewright.triage.groups import InboxGroup
    from casewright.triage.proof import GroupTest
    from casewright.triage.rates import RatePoint, Trends
    from casewright.triage.updating import InboxUpdate

#: The suite's file, and then any flags that the next command needs too.
Words = Sequence[object]
_WIDE = 300


@contextmanager
def counting() -> Iterator[Callable[[int], object]]:
    """Show on a terminal how many conversations have been scored, and wipe that at the end."""

    def write(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text:40}\r", nl=False, err=True)

    try:
        yield lambda scored: write(f"scored {count(scored, 'conversation')}")
    finally:
        write("")


def store_flags(traces: Sequence[Path]) -> list[object]:
    """Return the flag that names a store. Files are in the project's own by now."""
    from casewright.trace_store.database import is_store

    return [word for path in traces if is_store(path) for word in ("--traces", path)]


def _next(command: str, words: Words, id: str) -> None:
    show_next("inbox", command, words[0], id, *words[1:])


def show_groups(groups: Sequence[InboxGroup], done: InboxUpdate, words: Words) -> None:
    waiting = f", {done.waiting:,} not finished" if done.waiting else ""
    show(f"{count(done.conversations, 'conversation')} ({done.scored:,} scored now{waiting})")
    sections = {
        "What went wrong": [g for g in groups if g.needs_work and g.kind != "new"],
        "Requests with no case": [g for g in groups if g.needs_work and g.kind == "new"],
        "Closed": [g for g in groups if not g.needs_work],
    }
    for heading, own in sections.items():
        if own:
            show()
            rows = [(g.id, f"{g.users:,}", g.state, g.title) for g in own]
            show_table(("Group", "Users", "State", heading), rows)
    if any(group.needs_work for group in groups):
        show()
        _next("show", words, groups[0].id)
    elif done.waiting:
        show("Nothing has gone wrong in those that are finished. To score the rest now:")
        show_next("inbox", *words, "--quiet-minutes", 0)
    else:
        show("Nothing needs a case.")


def _state_line(group: InboxGroup) -> str:
    return f"{group.id} is {group.state}" + (f": {group.detail}" if group.detail else "")


def show_states(groups: Sequence[InboxGroup], as_json: bool) -> None:
    if as_json:
        return show_json({"groups": [group.to_data() for group in groups]}, as_is=True)
    show("\n".join(map(_state_line, groups)) or "no fix is waiting to be deployed")


def show_group(group: InboxGroup, words: Words) -> None:
    show(f"{group.title}\n{_state_line(group)}")
    facts = [count(group.users, "user"), count(group.conversations, "conversation")]
    facts += [f"{group.disliked:,} disliked"] if group.disliked else []
    facts += [f"last on {group.last_at[:10]}"] if group.last_at else []
    show(", ".join(facts + ([f"case {group.case}"] if group.case else [])))
    for example in group.examples:
        show(f"\n{example.conversation}")
        lines = {"user": example.asked, "agent": example.replied, "comment": example.comment}
        for who, text in lines.items():
            if text:
                show(f"  {who}: {text}")
    if group.needs_work:
        show()
        _next("test", words, group.id)


def show_conversation(conversation: MaskedConversation) -> None:
    for turn in conversation.trace.turns:
        show(f"user: {one_line(turn.input, _WIDE)}")
        for call in turn.tool_calls or ():
            show(f"  {one_line(f'{call.name}({call.args}) -> {call.error or call.result}', _WIDE)}")
        show(f"agent: {one_line(turn.output, _WIDE) if turn.answered else '(no reply)'}")
    for record in conversation.feedback:
        show(f"feedback: {one_line(' '.join(str(v) for v in record.values() if v), _WIDE)}")
    for check in conversation.checks:
        status = "unchecked" if check.status == "error" else check.status
        show(one_line(f"{check.name}: {status}{check.reason and ': '}{check.reason}", _WIDE))
    for name, text in (*conversation.tags.items(), *(("fault", f) for f in conversation.faults)):
        show(f"{name}: {one_line(text, _WIDE)}")


def show_test(result: GroupTest, words: Words, dry_run: bool) -> None:
    for notice in result.notices:
        warn(notice)
    if dry_run:
        return show_dry_run(result.diff, f"the case is {result.case}")
    if result.is_new:
        show(f"{words[0]}: added {result.case}")
    show(f"{result.case} {result.summary}")
    for reason in result.reasons[:3]:
        show(f"  {one_line(reason, _WIDE)}")
    if result.verdict == "reproduces":
        show("Fix the agent, and then:")
        _next("test", words, result.group)
    elif result.verdict == "guarded":
        show(f"{result.group} is guarded. Once the fix is live:")
        _next("deployed", words, result.group)
    elif result.verdict == "not_reproduced":
        show("The group stays open: try more --repetitions, or dismiss it if it is fixed already.")
    elif result.needs_reads:
        show_next("run", words[0], "--case", result.case, "--tools", "extend")


def _rate(point: RatePoint) -> str:
    return f"{point.hits / point.checked:.1%}" if point.checked else "-"


def show_trends(trends: Trends, by: str) -> None:
    if trends.series:
        starts = [point.start for point in next(iter(trends.series.values()))]
        labels = [start[5:10] if by == "day" else start[11:16] for start in starts]
        rows = [
            (
                measure,
                *map(_rate, points),
                f"{sum(point.checked for point in points):,}",
                f"{sum(point.unchecked for point in points):,}",
            )
            for measure, points in trends.series.items()
        ]
        show_table(("Went wrong (UTC)", *labels, "Checked", "Unchecked"), rows)
    if trends.topics:
        show("\nTopics: " + ", ".join(f"{name} {n:,}" for name, n in trends.topics.items()))
    show("\n".join(f"Alert: {alert}" for alert in trends.alerts) or "No alert")
