"""Cases from business questions, with the answers that the real agent gives."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from casewright.authoring.generation_tasks import (
    GenerateOptions,
    model_for,
    tasks_for,
    validate_options,
)
from casewright.authoring.interview import GenerationTask, Interviewer, Outcome, QuestionSkipped
from casewright.authoring.questions import questions_in
from casewright.cases.question_detection import placeholders
from casewright.cases.recordings import CapturedCase
from casewright.cases.script import slug
from casewright.core import Suite, digest
from casewright.core.judging import ModelUsage
from casewright.errors import Advice, CasewrightError, Interrupted, Problem, count, some
from casewright.extraction.extract import Extract, extract_rows
from casewright.files.text import PathLike
from casewright.ingest.add_cases import Added, Destination
from casewright.ingest.case_writer import CaseWriter
from casewright.llm import Meter
from casewright.privacy.policy import MaskingPolicy
from casewright.runs.live_agent import LiveAgent, suite_to_talk_to
from casewright.suites.masking_policy import policy_for
from casewright.suites.project_settings import with_defaults

#: Long enough that no two of the most cases that can be generated are likely to share one.
_MARK_LENGTH = 10


@dataclass
class Generated:
    suites: list[Added] = field(default_factory=list)
    #: Each has the `question`, its `ids` and `persona`, and the `reason` for no case, all masked.
    skipped: list[dict[str, Any]] = field(default_factory=list)
    #: Cases from an earlier time, whose questions were not asked again.
    already_there: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    simulator_usage: ModelUsage | None = None

    def to_data(self) -> dict[str, Any]:
        usage = self.simulator_usage
        suites = [added.to_data() for added in self.suites]
        return vars(self) | {"suites": suites, "simulator_usage": usage and usage.model_dump()}


def generate_suites(suite: Suite | PathLike | None = None, **options: Any) -> Generated:
    """Ask the agent each question, and save what it really answers, in one suite for each domain.

    It takes the fields of `GenerateOptions`. `suite` names the agent and gives new suites their
    settings, and questions with no domain join it. Every case needs review.
    """
    chosen, result, meter = GenerateOptions(**options), Generated(), Meter()
    like = suite_to_talk_to(suite, chosen.agent, chosen.model)
    folder = Path(chosen.folder or (_relative_to_cwd(like.file.parent) if like.file else "suites"))
    questions, result.warnings = questions_in(chosen.questions)
    policy = policy_for(suite=like, mask=chosen.mask, salt=chosen.salt, names=chosen.names)
    validate_options(chosen, questions, policy)
    model = model_for(like if suite else with_defaults(like, folder), chosen)
    extracts = _extracts(chosen, like)
    result.warnings += (note for extract in extracts.values() for note in extract.notes)
    # Even as it is imported, the agent must not be given the live database.
    playing = next((extract.for_suite(like) for extract in extracts.values()), like)
    with closing(LiveAgent(playing, chosen.timeout_s)) as agent:
        result.warnings += agent.unused(model=like.model)
        tasks, warnings = tasks_for(questions, chosen, model, meter, agent)
        tasks = [task._replace(extract=extracts.get(digest(task.ids))) for task in tasks]
        result.warnings += warnings
        if not (extracts or any(placeholders(question.text) for question in questions)):
            result.warnings += agent.unused(params=any(chosen.ids))
        work = _pending_tasks(tasks, like, folder, chosen, result)
        interviewer = Interviewer(like, model, meter, chosen.max_turns, chosen.snapshot)
        pending = [(task, writer.judged) for task, writer in work]
        outcomes: dict[int, Outcome] = {}
        try:
            with closing(interviewer.interview_all(pending, agent)) as interviews:
                for number, outcome in interviews:
                    outcomes[number] = outcome
                    if chosen.progress:
                        chosen.progress(len(outcomes), len(work))
        except KeyboardInterrupt:
            raise Interrupted(result) from None
        finally:
            result.simulator_usage = meter.usage
            result.warnings += agent.notices
            _save(
                [(*work[number], outcomes[number]) for number in sorted(outcomes)], result, policy
            )
    if not (result.suites or result.already_there):
        raise CasewrightError(
            Problem(f"no case for {each['question']!r}: {each['reason']}")
            for each in result.skipped
        )
    return result


def _extracts(options: GenerateOptions, like: Suite) -> dict[str, Extract]:
    """Read the rows for each set of ids, by its digest, before any question is paid for."""
    if not (customer := options.customer):
        return {}
    sets = [dict(ids) for ids in options.ids] or [{}]
    return {digest(ids): extract_rows(customer.with_params(ids), like.data) for ids in sets}


def _pending_tasks(
    tasks: list[GenerationTask],
    like: Suite,
    folder: Path,
    options: GenerateOptions,
    result: Generated,
) -> list[tuple[GenerationTask, CaseWriter]]:
    """Pair each task that has no case yet with its suite. Raise now if a suite will not do."""
    template = Destination(
        mask=options.mask, salt=options.salt, names=options.names, dry_run=options.dry_run
    )
    paths = {
        domain: _path_for(domain, like, folder, options) for domain in {b.domain for b in tasks}
    }
    writers, made = dict[Path, CaseWriter](), dict[tuple[Path, str], str]()
    for path in sorted(set(paths.values())):
        where = replace(template, into=path) if path.exists() else replace(template, save=path)
        writers[path] = CaseWriter(where, like)
        there = writers[path].suite
        is_given = like.file is not None and path.resolve() == like.file.resolve()
        if not (is_given or callable(like.agent) or there.agent in (None, like.agent)):
            hint = Advice("put the new suites elsewhere with {}", folder=...)
            raise CasewrightError(Problem("this suite is another agent's", hint, str(path)))
        for case in there.cases:
            if case.source and case.source.kind == "generated":
                made[path, case.id.rpartition("-")[2]] = case.id
    work = dict[tuple[Path, str], tuple[GenerationTask, CaseWriter]]()
    # The keyed hash of any personal data keeps that data from being guessed from the mark.
    masker = policy_for(
        suite=like, mask=options.mask, salt=options.salt, names=options.names
    ).masker("hash")
    for task in tasks:
        about, path = [task.question, task.ids, task.persona], paths[task.domain]
        mark = digest([about, masker.mask_value(about)])[:_MARK_LENGTH]
        if id := made.get((path, mark)):
            result.already_there.append(id)
        else:
            work.setdefault((path, mark), (task._replace(mark=mark), writers[path]))
    return list(work.values())


def _path_for(domain: str | None, like: Suite, folder: Path, options: GenerateOptions) -> Path:
    if domain is None and like.file and not (options.folder or like.approval):
        return _relative_to_cwd(like.file)
    name = slug(domain or "") or "generated"
    paths = [folder / f"{name}{suffix}" for suffix in (".yaml", ".yml", ".json")]
    return next(filter(Path.exists, paths), paths[0])


def _relative_to_cwd(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _save(
    finished: list[tuple[GenerationTask, CaseWriter, Outcome]],
    result: Generated,
    policy: MaskingPolicy,
) -> None:
    by_suite: dict[CaseWriter, list[CapturedCase]] = {}
    warned: dict[str, list[str]] = {}
    for task, writer, outcome in finished:
        if isinstance(outcome, QuestionSkipped):
            about = {"question": task.question, "ids": task.ids, "persona": task.persona}
            result.skipped.append(policy.mask_value(about | {"reason": str(outcome)}))
            continue
        capture, warnings = outcome
        if task.extract:
            capture = capture._replace(case=task.extract.for_case(capture.case))
        id = f"{writer.name_of(capture)}-{task.mark}"
        by_suite.setdefault(writer, []).append(capture._replace(case=capture.case.replace(id=id)))
        for warning in warnings:
            warned.setdefault(warning, []).append(id)
    result.warnings += (
        f"{count(len(ids), 'case')}: {w} ({some(ids)})" for w, ids in warned.items()
    )
    problems: list[Problem] = []
    for writer, captures in by_suite.items():
        try:
            saved = writer.add(captures)
        except CasewrightError as error:  # The other suites' answers have been paid for.
            problems += error.problems
        else:
            result.suites.append(saved.added)
            result.warnings += saved.warnings
    result.warnings = list(dict.fromkeys(result.warnings))
    if problems:
        raise CasewrightError(problems)
