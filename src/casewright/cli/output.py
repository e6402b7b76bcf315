"""Printing. Results go to stdout, and everything else to stderr.

In CI, all that is printed here goes through the masking policy, whichever command prints it.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import click

from casewright.errors import CasewrightError, Problem, count
from casewright.reports.text import printable, table

if TYPE_CHECKING:
    from casewright.privacy.policy import MaskingPolicy

_MOST_PROBLEMS = 1000
_COLOURS = {"passed": "green", "failed": "red", "error": "yellow"}
CI_VARIABLES = (
    *("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION"),
    *("BUILDKITE", "CIRCLECI", "CODEBUILD_BUILD_ID", "BUILD_ID", "bamboo_buildKey"),
)
#: The policy that the present command has chosen, if it has.
_chosen: list[MaskingPolicy] = []


def is_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in CI_VARIABLES)


def is_logged() -> bool:
    """Tell whether results go anywhere but to a person's terminal."""
    return is_ci() or not sys.stdout.isatty()


def set_log_policy(policy: MaskingPolicy) -> None:
    """Mask a CI log by `policy` for the rest of this command."""
    _chosen[:] = [policy]


def reset_log_policy() -> None:
    _chosen.clear()


def ci_policy() -> MaskingPolicy | None:
    """Return the policy for all that is printed, or `None` outside CI."""
    if not is_ci():
        return None
    if not _chosen:
        from casewright.suites.masking_policy import policy_for

        set_log_policy(policy_for())
    return _chosen[0]


def _masked(text: str) -> str:
    return policy.mask_text(text) if (policy := ci_policy()) else text


def show(text: str = "", *, as_is: bool = False) -> None:
    """Print a result. `as_is` is for our own text that looks like personal data, such as a URL."""
    click.echo(printable(text if as_is else _masked(text)))


def note(text: str) -> None:
    """Print something that is not a result, on stderr."""
    click.echo(printable(_masked(text)), err=True)


def warn(text: str) -> None:
    click.echo(paint("warning: ", "error") + printable(_masked(text)), err=True)


def paint(text: str, status: str) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=_COLOURS.get(status))


def show_painted(lines: Iterable[str]) -> None:
    """Print the coloured lines of a view, which has made users' text printable itself."""
    click.echo("\n".join(map(_masked_between_colours, lines)))


def _masked_between_colours(line: str) -> str:
    return "".join(p if p[:1] == "\x1b" else _masked(p) for p in re.split(r"(\x1b\[\d+m)", line))


def show_next(*words: object) -> None:
    if click.get_current_context().meta.get("hints", True):
        show(f"Next: {shlex.join(['casewright', *map(str, words)])}")


def show_json(value: Any, *, as_is: bool = False) -> None:
    """Print JSON. `as_is` is for a value that is masked already, or that is a file's content."""
    if not as_is and (policy := ci_policy()):
        value = policy.mask_texts_in(value)
    # Escaped to ASCII, so that it parses whatever the terminal's encoding.
    click.echo(json.dumps(value, indent=2), file=click.get_current_context().meta.get("stdout"))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    show(table(header, rows))


def show_written(path: object, diff: str, summary: str, dry_run: bool) -> None:
    """Say what was written to `path`, or in a dry run print the diff instead."""
    if dry_run:
        show_dry_run(diff, summary)
    else:
        show(f"{path}: {summary}")


def show_dry_run(diff: str, summary: str) -> None:
    show(diff.removesuffix("\n") or "no change")
    note(f"dry run, nothing written: {summary}")


def show_problems(problems: Sequence[Problem]) -> None:
    lines = [
        ("" if problem.file else paint("error: ", "failed")) + printable(_masked_problem(problem))
        for problem in problems[:_MOST_PROBLEMS]
    ]
    if len(problems) > 1:
        hidden = f", the first {_MOST_PROBLEMS:,} shown" if len(problems) > _MOST_PROBLEMS else ""
        lines.append(count(len(problems), "problem") + hidden)
    with suppress(OSError):  # The log's disk may be full, and the exit code must still be right.
        for line in lines:
            click.echo(line, err=True)


def _masked_problem(problem: Problem) -> str:
    try:
        return _masked(str(problem))
    except CasewrightError as error:  # One of the suite's patterns is too slow.
        return str(error)


def exit_with(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)
