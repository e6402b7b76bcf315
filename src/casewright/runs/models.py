"""The models that a run uses besides the agent's own: its judge, and its simulated user."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypedDict, Unpack, cast

from casewright.checks import CheckRegistry
from casewright.core import Case, MaskingRules, Suite, digest
from casewright.core.check_definition import describe_check
from casewright.core.judging import ModelSpec
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.judges.judge import ONLY_ANSWERS, Judge, LocalJudge, ModelJudge
from casewright.llm import Budget, ChatModel, ReplyCache
from casewright.llm.pacing import RateLimiter
from casewright.runner.jobs import may_leave_script
from casewright.scoring.case_scorer import is_runnable
from casewright.stored_advice import NAME_A_SIMULATOR
from casewright.suites.masked_models import open_masked_model
from casewright.suites.validate import catalogue_of

Choice = str | dict[str, Any] | ModelSpec


class ModelOptions(TypedDict, total=False):
    """The options of a run that concern its judge and its simulated user."""

    judge: Choice | None
    #: For the judge and the simulated user together.
    max_spend_usd: float | None
    #: Reuse the judge's verdict where it has seen exactly the same before. On by default.
    cache: bool
    #: Calls to the agent, the judge and the simulated user, all together.
    requests_per_minute: int | None


def model_options_in(options: Mapping[str, Any]) -> ModelOptions:
    names = options.keys() & ModelOptions.__annotations__
    return cast(ModelOptions, {name: options[name] for name in names})


@dataclass(frozen=True)
class RunModels:
    #: The suite's checks, the judged ones bound to the judge.
    catalogue: CheckRegistry
    #: The `judge` and `simulator` of the run's record. One that no case needs is left out.
    identity: dict[str, Any]
    simulator: ChatModel | None
    #: The run's rate limit, which these models share with the agent.
    pace: RateLimiter | None

    def waiting(self) -> int:
        """Count the calls to these models that are waiting out a rate limit."""
        judge = self.catalogue.judge
        models = (judge.model if isinstance(judge, ModelJudge) else None, self.simulator)
        return sum(model.waiting for model in models if model)


def models_for(
    suite: Suite,
    cases: Sequence[Case],
    *,
    simulating: bool = True,
    replayed: bool = False,
    **options: Unpack[ModelOptions],
) -> RunModels:
    """Open the models that these cases need, or raise before any trial is paid for.

    Models whose calls are all `replayed` need no key.
    """
    catalogue, budget = catalogue_of(suite), Budget(options.get("max_spend_usd"))
    needs = _model_needs(suite, cases)
    identity, simulator = {}, None
    if (judge := options.get("judge")) is not None:
        with problems_under("judge"):
            suite = suite.replace(judge=ModelSpec.of(judge))
    if problems := list(_unmet(suite, needs, simulating)):
        raise CasewrightError(problems)
    if suite.judge and needs.judged:
        cache = options.get("cache", True)
        catalogue.judge = open_judge(
            suite.judge, suite.masking, budget, cache, suite.concurrency, offline=replayed
        )
        identity["judge"] = catalogue.judge.identity
    if simulating and needs.simulated:
        from casewright.runner.simulator import PROMPT

        simulator = simulator_for(suite, budget=budget, offline=replayed)
        identity["simulator"] = f"{simulator.identity}, prompt {digest(PROMPT)[:8]}"
    per_minute = options.get("requests_per_minute")
    pace = None if per_minute is None else RateLimiter(per_minute)
    if isinstance(catalogue.judge, ModelJudge):
        catalogue.judge.model.pace = pace
    if simulator:
        simulator.pace = pace
    return RunModels(catalogue, identity, simulator, pace)


def simulator_for(
    suite: Suite | None,
    spec: Choice | None = None,
    budget: Budget | None = None,
    *,
    offline: bool = False,
) -> ChatModel:
    """Open `spec`, else the suite's `simulator`, else its judge. Its replies are never cached."""
    with problems_under("simulator"):
        chosen = spec or (suite and (suite.simulator or suite.judge))
        if not chosen or ModelSpec.of(chosen).is_local:
            raise CasewrightError("there is no model that can play a user", NAME_A_SIMULATOR)
        return open_masked_model(
            chosen, suite.masking if suite else None, budget=budget, offline=offline
        )


def lacking_models(suite: Suite, cases: Sequence[Case]) -> Iterator[Problem]:
    """Yield a problem for each model that these cases need and the suite does not name."""
    return _unmet(suite, _model_needs(suite, cases), simulating=True)


def _unmet(suite: Suite, needs: _ModelNeeds, simulating: bool) -> Iterator[Problem]:
    judge = ModelSpec.of(suite.judge) if suite.judge else None
    for name, ids in needs.judged.items():
        if (check := describe_check(name)).judge_optional:
            continue
        if judge is None:
            choice = "`judge: local` or " if check.judged_locally else ""
            hint = Advice(
                f"add {choice}`judge: openai:gpt-4o` to the suite, or give {{}}", judge=...
            )
            yield Problem(f"`{name}` needs a judge (in {some(ids, 3)})", hint)
        elif judge.is_local and not check.judged_locally:
            hint = Advice("name a model as the suite's `judge`, or give {}", judge=...)
            yield Problem(f"{ONLY_ANSWERS}, not `{name}` (in {some(ids, 3)})", hint)
    simulated = needs.simulated
    if simulating and simulated and not suite.simulator and (judge is None or judge.is_local):
        message = f"`simulate` needs a model to play the user (in {some(simulated, 3)})"
        yield Problem(message, NAME_A_SIMULATOR)


class _ModelNeeds(NamedTuple):
    #: For each check that would ask a judge, the ids of the cases that use it.
    judged: dict[str, list[str]]
    simulated: list[str]


def _model_needs(suite: Suite, cases: Sequence[Case]) -> _ModelNeeds:
    is_judged = cache(lambda name: describe_check(name).asks_judge())
    needs = _ModelNeeds({}, [])
    for case in filter(is_runnable, cases):
        names = set(suite.expectations(case))
        for turn in case.turns:
            names.update(turn.expect)
        for name in sorted(filter(is_judged, names)):
            needs.judged.setdefault(name, []).append(case.id)
        if case.simulate or may_leave_script(suite, case):
            needs.simulated.append(case.id)
    return needs


def open_judge(
    given: Choice,
    rules: MaskingRules | None = None,
    budget: Budget | None = None,
    cache: bool = True,
    concurrency: int | None = None,
    *,
    offline: bool = False,
) -> Judge:
    """Open the judge that a suite's `judge` names. Its prompts are masked by `rules`."""
    with problems_under("judge"):
        spec = ModelSpec.of(given)
        if spec.is_local:
            return LocalJudge()
        spec = spec.replace(temperature=spec.temperature or 0.0)
        model = open_masked_model(
            spec, rules, budget=budget, cache=ReplyCache() if cache else None, offline=offline
        )
        return ModelJudge(model, concurrency)


@contextmanager
def problems_under(key: str) -> Iterator[None]:
    """Report the block's problems as being about the setting `key`."""
    try:
        yield
    except CasewrightError as error:
        raise CasewrightError(problem.under(key) for problem in error.problems) from None
