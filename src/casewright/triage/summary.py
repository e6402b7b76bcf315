"""The inbox as Markdown, for a pull request. The same state gives the same text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from casewright.reports.markdown import code_span
from casewright.triage.groups import InboxGroup
from casewright.triage.rates import RateAlert

_MOST_IN_A_SECTION = 15


def inbox_markdown(suite: str, groups: Sequence[InboxGroup], alerts: Sequence[RateAlert]) -> str:
    """Write groups that are masked already. Users' text stands only in code spans."""
    lines = [f"## Inbox of {code_span(suite)}"]
    if alerts:
        lines += ["", "### Alerts", "", *(f"- {code_span(str(alert), 200)}" for alert in alerts)]
    sections = {
        "Reopened": [g for g in groups if g.state == "reopened"],
        "Open": [g for g in groups if g.state == "open" and g.kind != "new"],
        "Requests with no case": [g for g in groups if g.state == "open" and g.kind == "new"],
        "Guarded": [g for g in groups if g.state == "guarded"],
    }
    for heading, own in sections.items():
        if own:
            lines += ["", f"### {heading}", ""]
            lines += (line for group in own[:_MOST_IN_A_SECTION] for line in _entry(group))
        if len(own) > _MOST_IN_A_SECTION:
            lines.append(f"- and {len(own) - _MOST_IN_A_SECTION:,} more")
    if not any(sections.values()):
        lines += ["", "Nothing needs a case."]
    return "\n".join(lines) + "\n"


def _entry(group: InboxGroup) -> Iterator[str]:
    users = f"{group.users:,} {'user' if group.users == 1 else 'users'}"
    yield f"- {code_span(group.id)}, {users}: {code_span(group.title, 120)}"
    for example in group.examples[:1] if group.kind != "new" else ():
        yield f"  - Asked: {code_span(example.asked, 160)}"
    facts = [f"Case {code_span(group.case)}"] if group.case else []
    if facts := facts + ([group.detail] if group.detail else []):
        yield f"  - {': '.join(facts)}"
