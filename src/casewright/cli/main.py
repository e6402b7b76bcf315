"""The `casewright` command.

Help must be quick, so these tables hold each command's summary, and a command's module is
imported only when it is called. Those modules import the library inside their functions.
"""

from __future__ import annotations

import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from casewright import __version__
from casewright.errors import CasewrightError, suggest_or_list

#: Each command's name and summary. `suite from-run` is `from_run` in `commands/suite/from_run.py`.
Table = dict[str, str]

JOBS: dict[str, Table] = {
    "Start": {
        "demo": "Take a small agent through the whole loop, offline.",
        "init": "Find your agent and traces, and write a starter suite.",
        "studio": "Write, review and run suites in a browser.",
    },
    "Watch production": {
        "collect": "Receive OpenTelemetry traces and users' feedback.",
        "pull": "Fetch new traces and feedback from a tracing service.",
        "traces": "List what trace files and the trace store hold.",
        "inbox": "Group what goes wrong in production, and prove it fixed.",
    },
    "Make and keep cases": {
        "suite": "Build, curate and approve suites.",
        "record": "Chat with the agent, and save the chat as a case.",
        "generate": "Make cases from questions, with the agent's answers.",
        "check": "Find every problem in a suite, without running it.",
        "layout": "Give each case its own file, so that branches merge.",
        "schema": "Print the JSON Schema of suite files, for editors.",
    },
    "Run": {
        "run": "Run a suite against its agent.",
        "evaluate": "Score recorded answers, without calling the agent.",
        "wait": "Pick up a run that was left in the background.",
        "merge": "Join the shards of a run into one report.",
    },
    "Gate a build": {
        "baseline": "Make or refresh a baseline file, or set a baseline run.",
        "compare": "Tell a regression from noise, in two runs or A/B arms.",
        "gate": "Hold a report to limits, for CI.",
        "report": "Write a run as JUnit XML, Markdown, HTML or JSON.",
    },
    "Look at past runs": {
        "runs": "List past runs, or show one down to a trace.",
        "flaky": "Show each case's pass rate over the history.",
        "prune": "Remove old runs from the history, keeping baselines.",
    },
    "Get better": {
        "audit": "Measure what a suite would catch, and what it lacks.",
        "improve": "Search for a better prompt, and test it.",
        "calibrate": "Measure a judge against people's labels.",
        "labels": "Summarise, split and export labelled sets.",
    },
    "Test an agent in another language": {
        "js-client": "Write the JavaScript file that a Node agent imports.",
        "mcp": "Stand in for an MCP server over stdio, in a trial.",
    },
}

SUITE_JOBS: dict[str, Table] = {
    "Make cases": {
        "from-traces": "Make cases from traces and chat logs.",
        "from-feedback": "Make cases from users' feedback.",
        "from-run": "Freeze a stored trial as a scripted case.",
        "import": "Make cases from a spreadsheet, JSON or YAML.",
        "vary": "Add variants that are typed differently, or in which a tool fails.",
        "shrink": "Add a shorter copy of a failing case, which fails the same way.",
    },
    "Edit cases": {
        "add-case": "Add a case.",
        "update-case": "Change a case.",
        "remove-case": "Remove cases.",
        "rename-case": "Give a case another title.",
        "duplicate-case": "Copy a case.",
        "move-case": "Move cases to another suite.",
        "tag": "Add or remove tags, or set the domain.",
    },
    "Set what tools answer": {
        "snapshot": "Show or change a case's recorded tool calls.",
        "stub": "Add, replace or remove a stub: a tool's answer that you write.",
        "extract": "Give a case one customer's rows from a live database.",
    },
    "Follow a changing agent": {
        "stabilize": "Fit new cases to what right runs have in common.",
        "accept": "Expect what the agent did in a run, after an intended change.",
        "rename-tool": "Rename a tool or an argument throughout a suite.",
    },
    "Choose what runs": {
        "enable": "Let cases run again.",
        "disable": "Keep cases, but do not run them.",
        "quarantine": "Let cases run without blocking, until a date.",
        "split": "Assign cases to train, validation and test.",
        "filter": "Save some of the cases as a new suite.",
    },
    "Review": {
        "summary": "Count cases by split, domain, tag, source and review.",
        "review": "Accept or reject cases.",
        "mask": "Mask personal data, or only look for it.",
        "dedupe": "Find duplicates, and conflicts among them.",
        "diff": "Compare two suites or versions, field by field.",
    },
    "Publish": {
        "approve": "Publish a draft as a version that cannot change.",
        "versions": "List the versions in a store.",
        "verify": "Check that stored versions are intact.",
        "export": "Write a version or a draft as a file or a table.",
    },
}


def _flatten(jobs: dict[str, Table]) -> Table:
    return {name: summary for table in jobs.values() for name, summary in table.items()}


COMMANDS = _flatten(JOBS)
SUITE_COMMANDS = _flatten(SUITE_JOBS)


class LazyGroup(click.Group):
    def __init__(self, *args: Any, jobs: dict[str, Table], package: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self.package = package
        self.jobs = jobs
        self.table = _flatten(jobs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.table:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            hint = suggest_or_list(cmd_name, self.table, most=40)
            if cmd_name in SUITE_COMMANDS:
                hint = f"did you mean 'suite {cmd_name}'?"
            ctx.fail(f"there is no command {cmd_name!r}; {hint}")
        if cmd_name == "suite":
            return suite
        name = cmd_name.replace("-", "_") + ("_" if cmd_name in ("import", "filter") else "")
        package = f"{self.package}.cases" if name.endswith("_case") else self.package
        command: click.Command = getattr(import_module(f"{package}.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.table))
        for job, table in self.jobs.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in table.items()])


@click.group(
    cls=LazyGroup,
    jobs=JOBS,
    package="casewright.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="casewright")
def cli() -> None:
    """Regression tests for AI agents, grown from production.

    New here? `casewright demo` shows the whole loop, offline.
    """


@click.group(cls=LazyGroup, jobs=SUITE_JOBS, package="casewright.cli.commands.suite")
def suite() -> None:
    """Build, curate and approve suites."""


def main() -> None:
    # At the default threshold, the cycle collector takes 40% of a comparison of 15,000 trials.
    gc.set_threshold(50_000)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # Closed, as by some schedulers.
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: PTH123, SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if os.environ.get("_CASEWRIGHT_COMPLETE"):
        cli.main(prog_name="casewright")
    code = dispatch(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and replace the code with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    _skip_last_collections()
    sys.exit(code)


def _skip_last_collections() -> None:
    """Save a fifth of a short command, unless a user's objects may have files to flush."""
    references = sys.modules.get("casewright.runtime.references")
    if not (references and references.user_modules):
        gc.freeze()


def dispatch(arguments: list[str], *, hints: bool = True) -> int:
    """Run one command line, and return its exit code. `hints` turns on the "Next:" lines."""
    from casewright.cli.failures import explain
    from casewright.cli.output import reset_log_policy, show_problems

    reset_log_policy()
    try:
        # Not `cli.main`, which answers Ctrl-C and a closed pipe with the code for a failed case.
        with cli.make_context("casewright", arguments) as context:
            context.meta["hints"] = hints
            cli.invoke(context)
        sys.stdout.flush()
        return 0
    except click.exceptions.Exit as request:
        return request.exit_code
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return 2
    except CasewrightError as error:
        show_problems(error.problems)
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        click.echo("interrupted", err=True)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        problem, code = explain(error)
    # Only here has the memory that the failed work held been freed.
    show_problems([problem])
    return code
