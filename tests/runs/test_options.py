import asyncio
from pathlib import Path

import pytest

from casewright import CasewrightError, Suite, arun_suite, evaluate, gate, run_suite
from casewright.cli.commands import evaluate as evaluate_command
from casewright.cli.commands import run as run_command
from casewright.runs.options import EvaluateOptions, RunOptions

SUITE = Suite(name="s", agent=str, cases=[{"id": "a", "input": "q", "expect": {"equals": "q"}}])
SAMPLES = [{"case_id": "a", "output": "q"}]
CALLS = {
    "run_suite": lambda **options: run_suite(SUITE, **options),
    "arun_suite": lambda **options: asyncio.run(arun_suite(SUITE, **options)),
    "evaluate": lambda **options: evaluate(SUITE, SAMPLES, **options),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_misspelt_option_gets_a_suggestion_before_anything_runs(call):
    with pytest.raises(CasewrightError) as raised:
        call(concurency=2, base_line=True, xyzzy=1)
    first, second, third = raised.value.problems
    assert str(first) == "there is no option 'concurency'; did you mean 'concurrency'?"
    assert second.hint == "did you mean 'baseline'?"
    assert third.hint.startswith("choose from ") and "junit" in third.hint
    assert not list(Path().iterdir())


@pytest.mark.parametrize("call", [*CALLS.values(), lambda **options: gate(1, **options)])
@pytest.mark.parametrize("value", [False, "runs.db"])
def test_store_is_never_taken_for_the_run_history(call, value):
    with pytest.raises(CasewrightError, match="the run history is `run_history`"):
        call(store=value)
    assert not list(Path().iterdir())


def test_evaluate_says_which_options_are_only_for_a_run():
    with pytest.raises(CasewrightError, match="'repetitions'; only `run_suite` takes it"):
        evaluate(SUITE, SAMPLES, repetitions=2)


@pytest.mark.parametrize(
    ("command", "options"),
    [(run_command.run, RunOptions), (evaluate_command.evaluate, EvaluateOptions)],
)
def test_the_command_has_a_flag_for_each_option(command, options):
    flags = {parameter.name for parameter in command.params}
    only_in_python = {"run_history", "started", "progress", "waiting"}
    spelt_otherwise = {"select", "rerun"}
    assert options.__annotations__.keys() - flags <= only_in_python | spelt_otherwise
