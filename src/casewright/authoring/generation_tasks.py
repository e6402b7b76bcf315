"""The options of `generate`, expanded into one task for each case that it is to make."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from casewright.authoring.interview import GenerationTask
from casewright.authoring.questions import Question, Questions, propose_personas, propose_questions
from casewright.cases.question_detection import filled, placeholders
from casewright.core import Simulation, Suite
from casewright.errors import Advice, CasewrightError, Problem
from casewright.extraction.extract import CustomerRows
from casewright.files.text import PathLike
from casewright.ingest.transcript import live_params
from casewright.limits import MAX_GENERATED_CASES, MAX_PROPOSALS
from casewright.llm import Budget, ChatModel, Meter
from casewright.privacy.policy import MaskingPolicy
from casewright.runs.agents import AgentOption
from casewright.runs.live_agent import LiveAgent
from casewright.runs.models import simulator_for


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """The keyword arguments of `generate_suites`."""

    #: A file, a list, or a map from each domain to its list.
    questions: Questions = ()
    #: What the agent is for. A model proposes `count` questions from it.
    describe: str | None = None
    count: int = 10
    #: Each question is asked once for each of these, with it as `params`.
    ids: Sequence[Mapping[str, Any]] = ()
    #: Who asks. A model plays each, for at most `max_turns`.
    persona: str | Sequence[str] | None = None
    #: How many more personas a model is to propose.
    personas: int = 0
    max_turns: int = 10
    agent: AgentOption = None
    model: str | None = None
    timeout_s: float | None = None
    #: Else the suite's simulator, else its judge.
    simulator: str | dict[str, Any] | None = None
    max_spend_usd: float | None = None
    #: Where each domain's suite is. By default beside the given suite, else `suites`.
    folder: PathLike | None = None
    snapshot: bool = True
    #: Each question is asked on a copy of these rows, which its case keeps. `{KEY}` is an id.
    customer: CustomerRows | None = None
    mask: bool = True
    salt: str | None = None
    names: bool = False
    #: Run the agent, but write nothing.
    dry_run: bool = False
    #: Called with how many questions are done, and how many there are.
    progress: Callable[[int, int], object] | None = None


def validate_options(
    options: GenerateOptions, questions: list[Question], policy: MaskingPolicy
) -> None:
    if not (questions or options.describe):
        raise CasewrightError(
            "there are no questions",
            Advice("give {}, {} or {}", questions=..., question=..., describe=...),
        )
    if not (1 <= options.count <= MAX_PROPOSALS and 0 <= options.personas <= MAX_PROPOSALS):
        raise CasewrightError(f"a model can propose 1 to {MAX_PROPOSALS} questions or personas")
    for persona in _given_personas(options) or ["anyone"]:
        Simulation(persona=persona, goal="any", max_turns=options.max_turns)
    sets = [live_params(ids) for ids in options.ids] or [{}]
    if problems := [
        Problem(
            f"the question {policy.mask_text(question.text)!r} needs {name}",
            Advice(
                "give it with {}, or write {{" + name + "}} for the text itself",
                ids={name: "VALUE"},
            ),
        )
        for question in questions
        for name in dict.fromkeys(placeholders(question.text))
        if not all(name in ids for ids in sets)
    ]:
        raise CasewrightError(problems)


def _given_personas(options: GenerateOptions) -> list[str]:
    return [options.persona] if isinstance(options.persona, str) else list(options.persona or ())


def model_for(suite: Suite, options: GenerateOptions) -> ChatModel | None:
    """Open the simulator. Return `None` if it is unavailable and plain questions need none."""
    try:
        return simulator_for(suite, options.simulator, Budget(options.max_spend_usd))
    except CasewrightError:
        if options.simulator or options.describe or options.persona or options.personas:
            raise
    return None


def tasks_for(
    questions: list[Question],
    options: GenerateOptions,
    model: ChatModel | None,
    meter: Meter,
    agent: LiveAgent,
) -> tuple[list[GenerationTask], list[str]]:
    """Return the tasks, and warnings. Questions that a model proposes join `questions`."""
    sets, personas = [dict(ids) for ids in options.ids] or [{}], _given_personas(options)
    about: dict[str, Any] = {"description": options.describe, "tools": agent.info.tools}
    warnings: list[str] = []
    if model and options.describe:
        names = [name for name in sets[0] if all(name in ids for ids in sets)]
        proposed, warnings = propose_questions(model, meter, about, options.count, names)
        questions += proposed
        if not questions:
            raise CasewrightError(map(Problem, warnings))
    if model and options.personas:
        about["questions"] = [question.text for question in questions[:20]]
        personas += propose_personas(model, meter, about, options.personas)
    if (total := len(questions) * len(sets) * (len(personas) or 1)) > MAX_GENERATED_CASES:
        message = f"that would make {total:,} cases, and the limit is {MAX_GENERATED_CASES:,}"
        raise CasewrightError(message, "ask fewer questions, or use fewer ids or personas")
    tasks = (
        GenerationTask(filled(question.text, ids), question.domain, ids, persona)
        for question in questions
        for ids in sets
        for persona in list[str | None](personas) or [None]
    )
    return list({repr(task): task for task in tasks}.values()), warnings
