"""A run as one page that needs no other file, no network and, but for its filters, no script."""

from __future__ import annotations

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import BaseLoader, Environment
from markupsafe import Markup

from casewright import __version__
from casewright.core.report import Report
from casewright.errors import count
from casewright.reports import overview
from casewright.reports.pages import asset, environment
from casewright.reports.run_view import MARK_NAMES, CaseView, describe_marks, view_run
from casewright.reports.trend import trend_up_to
from casewright.storage.history import StoredRun

# Together these keep the page small enough to e-mail, and quick to open.
_ROOM_FOR_TRIALS = 8_000_000
_LARGEST_TRIAL = 1_000_000
_MOST_CASES = 10_000
_MOST_TRIALS_OF_A_CASE = 20
_MOST_CHOICES = 500
#: The first case that blocks starts open, unless it would push the others far down the page.
_SHORT_TRIAL = 6000


def html_page(report: Report, history: Sequence[StoredRun] = (), *, masked: bool = False) -> str:
    """Render a run. `history` has the suite's runs, newest first; `masked` only adds a note."""
    return render_page(_pages(), run_values(report, history), masked=masked)


def run_values(report: Report, history: Sequence[StoredRun]) -> dict[str, Any]:
    """Return the template's values for a run. Add to its `sections` to show more."""
    parts: Any = _pages().get_template("case.html").module
    cases, marks, verdict = view_run(report)
    listed = cases[:_MOST_CASES]
    drawn = _render_trials(listed, parts)
    menus, facets = _filters(listed)
    facts = overview.about(report)
    return {
        "report": report,
        "verdict": verdict,
        "name": report.suite.name,
        "suite": facts["Suite"],
        "byline": [facts[name] for name in ("Run", "Model", "Commit", "Started") if name in facts],
        "notices": overview.notices(report),
        "figures": list(overview.figures(report)),
        "sections": [],
        "trend": trend_up_to(report, history),
        "about": facts,
        "tally": describe_marks(marks),
        "left_out": _left_out(cases, drawn),
        "menus": menus,
        "rows": [
            (case, own, parts.inside(case, trials))
            for case, own, trials in zip(listed, facets, drawn, strict=True)
        ],
        "opens_first": any(drawn[:1]) and listed[0].blocks and len(drawn[0][0]) < _SHORT_TRIAL,
    }


def render_page(pages: Environment, values: dict[str, Any], *, masked: bool) -> str:
    """Render the page, with a run's cases if `values` has a report."""
    template, script = "page.html", ""
    if "report" in values:
        template, script = "report.html", asset("report.js")
    style = asset("base.css") + asset("report.css")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    shell = {"style": Markup(style), "script": Markup(script), "policy": policy}
    return pages.get_template(template).render(values | shell, version=__version__, masked=masked)


def page_templates(*loaders: BaseLoader) -> Environment:
    """Return the page's templates and filters, with the sections that `loaders` hold."""
    pages = environment(*loaders)
    pages.filters.update(
        change=overview.change_of, mean_score=overview.mean_score, run_name=overview.name_of
    )
    return pages


_pages = cache(page_templates)


def _render_trials(cases: Sequence[CaseView], parts: Any) -> list[list[Markup]]:
    """Render trials until the room is used up: one of every case before a second of any."""
    drawn: list[list[Markup]] = [[] for _ in cases]
    waiting = [
        (place > 0, number, place, trial)
        for number, case in enumerate(cases)
        for place, trial in enumerate(case.examples[:_MOST_TRIALS_OF_A_CASE])
    ]
    room = _ROOM_FOR_TRIALS
    for _, number, _, trial in sorted(waiting, key=lambda item: item[:3]):
        if room <= 0:
            break
        case, is_first = cases[number], not drawn[number]
        text = parts.one_trial(case, trial, is_first)
        if len(text) > _LARGEST_TRIAL:
            text = parts.too_long(case, trial)
        room -= len(text.encode())
        drawn[number].append(text)
    return drawn


def _left_out(cases: Sequence[CaseView], drawn: Sequence[Sequence[Markup]]) -> str:
    trials = sum(len(case.trials) for case in cases) - sum(map(len, drawn))
    if not trials:
        return ""
    rest = cases[len(drawn) :]
    unlisted = f", and {count(len(rest), 'case')} ({describe_marks(rest)})" if rest else ""
    return (
        f"To stay small, this page leaves out the conversations of {count(trials, 'trial')}"
        f"{unlisted}. The figures count them, and the JSON report has them all."
    )


def _filters(
    cases: Sequence[CaseView],
) -> tuple[list[tuple[str, str, dict[str, int]]], list[dict[str, str]]]:
    """Return the menus, with a number for each choice, and each case's numbers as attributes."""
    menus = []
    facets: list[dict[str, str]] = [{} for _ in cases]
    described = [_choices(case) for case in cases]
    for place, title in enumerate(
        ("Any result", "Any change", "Any check", "Any tag", "Any domain")
    ):
        name, owned = title.removeprefix("Any "), [own[place] for own in described]
        known = list(dict.fromkeys(choice for own in owned for choice in own))[:_MOST_CHOICES]
        numbers = {c: n for n, c in enumerate(known if place < 2 else sorted(known))}
        if all(len(own) == len(numbers) for own in owned):
            continue
        menus.append((name, title, numbers))
        for facet, own in zip(facets, owned, strict=True):
            if chosen := [str(numbers[choice]) for choice in own if choice in numbers]:
                facet[f"data-{name}"] = " ".join(chosen)
    return menus, facets


def _choices(case: CaseView) -> list[list[str]]:
    results = [MARK_NAMES[case.mark]]
    if {"passed", "failed"} <= {trial.status for trial in case.trials}:
        results.append("flaky")
    if case.quarantined:
        results.append("quarantined")
    groups: list[Iterable[str | None]] = [
        results,
        [case.finding],
        (f"{c.name} failed" for t in case.trials for c in t.checks if c.status == "failed"),
        (tag for trial in case.trials[:1] for tag in trial.tags),
        (trial.domain for trial in case.trials[:1]),
    ]
    return [[choice for choice in dict.fromkeys(group) if choice] for group in groups]


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
