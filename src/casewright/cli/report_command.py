"""The class of the commands that write a run's reports."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import click


class ReportCommand(click.Command):
    """A command that leaves no earlier passing report behind, even if an option is mistyped."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            options, others, _ = self.make_parser(lenient).parse_args(given)
            with _superseding(options, *others):
                raise

    def invoke(self, ctx: click.Context) -> Any:
        with _superseding(ctx.params):
            return super().invoke(ctx)


def _superseding(given: dict[str, Any], *others: str) -> AbstractContextManager[None]:
    from pathlib import Path

    from casewright.reports.files import KINDS, Outputs
    from casewright.runs.stale_reports import superseding
    from casewright.storage.history import RunStore

    files: dict[str, Any] = {k: given[k] for k in KINDS if isinstance(given.get(k), str | Path)}
    inputs = [given.get(name) for name in ("baseline", "samples", "run")]
    if isinstance(shards := given.get("shards"), tuple):
        inputs += shards
    name = given.get("name")
    return superseding(Outputs(**files), *inputs, *others, name=name, history=RunStore())
