"""Many traces as cases, with each trace accounted for.

All are read before the first case is made, since each helps to tell what its tools do. They wait in
a buffer meanwhile, and each case is then made on its own.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from casewright import stored_advice
from casewright.cases.outcome_checks import path_checks
from casewright.cases.recordings import CapturedCase
from casewright.cases.tool_survey import ToolSurvey, additions
from casewright.checks import CheckRegistry
from casewright.core import Call, Case, Trace, digest
from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, Problem, suggest_or_list
from casewright.formats.traces.model_calls import MODEL_CALLS
from casewright.ingest.conversion_log import Conversion, ConversionLog, Skipped
from casewright.ingest.forking import forked_map
from casewright.ingest.open_ended import extent_of, may_go_on
from casewright.ingest.recorded_replies import replies_in
from casewright.ingest.shared_reads import SharedReads
from casewright.ingest.trace_case import FAILED, NO_INPUT, TraceOptions, case_of, has_input
from casewright.ingest.traced_model_calls import recording_of
from casewright.ingest.turn_cases import NO_TURN_MATTERS, turns_that_matter
from casewright.traces.sampling import TraceFilter, names_of, spread_sample
from casewright.traces.sessions import RunBuffer, TracedRun, buffered_session, first_gap, turns_of

T = TypeVar("T")


def cases_from_runs(
    traces: Iterable[Trace], options: TraceOptions | None = None, select: TraceFilter | None = None
) -> Conversion:
    """Make a case of each conversation in `traces`, and log why any trace gave none."""
    result = Conversion()
    converter = Converter(result, options or TraceOptions(), select or TraceFilter())
    result.cases += (made.case for made in converter.convert(map(TracedRun.of, traces)))
    result.tools = converter.tools
    return result


@dataclass
class Converter:
    """Turns runs into captured cases, and logs what became of each run."""

    log: ConversionLog
    options: TraceOptions
    select: TraceFilter
    buffer: RunBuffer = field(default_factory=RunBuffer)
    #: The kinds and prose of the traces' tools, once all are read.
    tools: ToolRules = field(default_factory=lambda: ToolRules())
    _registry: CheckRegistry = field(default_factory=CheckRegistry)

    def convert(self, runs: Iterable[TracedRun]) -> Iterator[CapturedCase]:
        return self.convert_and(lambda capture: capture, runs, may_fork=False)

    def convert_and(
        self, then: Callable[[CapturedCase], T], runs: Iterable[TracedRun], *, may_fork: bool
    ) -> Generator[T, None, None]:
        """Yield what `then` makes of each case. With `may_fork`, other processes may do both."""
        candidates, shared = self._survey(runs)

        def work(places: list[int]) -> tuple[ConversionLog, list[T]]:
            own = replace(self, log=ConversionLog())
            session = own._chosen_at(places)
            made = own._captures(session, shared.reads_for(session)) if session else ()
            return own.log, list(map(then, made))

        with closing(forked_map(work, candidates, may_fork)) as results:
            for log, made in results:
                self.log.extend(log)
                yield from made

    def sessions(self, runs: Iterable[TracedRun]) -> Iterator[tuple[list[TracedRun], list[Call]]]:
        """Yield the runs of each chosen conversation, and the reads that others lend it."""
        candidates, shared = self._survey(runs)
        for session in filter(None, map(self._chosen_at, candidates)):
            yield session, shared.reads_for(session)

    def _captures(self, session: list[TracedRun], lent: list[Call]) -> Iterator[CapturedCase]:
        made = self._convert(session, lent)
        self.log.converted += len(session) if made else 0
        for case, notices in made:
            recording, why_not = recording_of(session, case)
            for notice in (*notices, *why_not):
                self.log.notice(notice, case.id)
            calls = [call for run in session for call in run.trace.seen_calls]
            has_all_calls = case.snapshot and not self.options.per_turn
            unkept = [call for call in calls if call.nested or not has_all_calls]
            replies = replies_in([run.trace for run in session], case)
            capture = CapturedCase.of(case, unkept, self.tools)
            yield capture._replace(model_calls=recording, replies=replies)

    def _survey(self, runs: Iterable[TracedRun]) -> tuple[list[list[int]], SharedReads]:
        """Read all the runs. Return the places of each conversation, or of each in the sample."""
        survey = ToolSurvey(self.options.known_tools)
        places = self._buffer_sessions(runs, survey)
        self.tools = survey.rules()

        def session_at(index: int) -> list[TracedRun]:
            return buffered_session(places[index], self.buffer)

        shared = SharedReads(self.tools.policy, session_at)
        may_lend = self.options.snapshot and len(places) > 1
        outlines: list[_SessionOutline] = []
        for index, own in enumerate(places):
            lends = may_lend and not shared.is_full
            if not (lends or self.options.sample):
                break
            session = session_at(index)
            if lends and not first_gap(session):
                shared.add(index, session)
            if self.options.sample and (chosen := self._select(session)):
                outlines.append(_SessionOutline.of(own, chosen))
        return self._sample(outlines) if self.options.sample else places, shared

    def _chosen_at(self, places: list[int]) -> list[TracedRun]:
        # Drawing a sample has logged what is not chosen.
        chooser = replace(self, log=ConversionLog()) if self.options.sample else self
        return chooser._select(buffered_session(places, self.buffer))

    def _buffer_sessions(self, runs: Iterable[TracedRun], survey: ToolSurvey) -> list[list[int]]:
        """Buffer the runs, and return their places by conversation, those with no session first."""
        alone: list[list[int]] = []
        sessions: dict[str, list[int]] = {}
        # A run that may go on, with its session's places and its own, for a later export of it.
        unfinished: dict[str, tuple[list[int], int]] = {}
        for run in self._usable_runs(runs):
            survey.learn_trace(run.trace)
            if run.id in unfinished:
                places, place = unfinished.pop(run.id)
                places.remove(place)
                self._skip([self.buffer.get(place)], "a later export has more of it")
            if self.options.sessions and run.trace.session_id:
                places = sessions.setdefault(run.trace.session_id, [])
            else:
                alone.append(places := [])
            places.append(self.buffer.put(run))
            if may_go_on(run.trace):
                unfinished[run.id] = (places, places[-1])
        return [places for places in (*alone, *sessions.values()) if places]

    def _usable_runs(self, runs: Iterable[TracedRun]) -> Iterator[TracedRun]:
        # For each id, how much a run must hold to replace the one that has it.
        seen: dict[str, float] = {}
        names = KnownNames(keep_ids=bool(self.select.traces))
        for run in runs:
            names.learn(run.trace)
            size = -1 if run.trace.incomplete else extent_of(run.trace)
            if run.id in seen and size <= seen[run.id]:
                self._skip([run], "an earlier run has the same id")
            elif not (has_input(run.trace) or run.trace.error):
                self._skip([run], NO_INPUT)
            else:
                seen[run.id] = size if may_go_on(run.trace) else math.inf
                yield run
        if seen:
            # A tool that the suite lists is spelt right, even if these traces lack it.
            new = additions(self.options.suite_tools or ToolRules(), self.options.known_tools)
            names.require(self.select, self.options.params, [*new.reads, *new.writes])

    def _select(self, session: list[TracedRun]) -> list[TracedRun]:
        """Return the session up to its first failed run, if the filter chooses any of its runs."""
        objections = [self.select.objection(run.trace) for run in session]
        if all(objections):
            for run, objection in zip(session, objections, strict=True):
                self._skip([run], f"not selected: {objection}")
            return []
        if gap := first_gap(session):
            self._skip(session[gap.start :], gap.reason)
            session = session[: gap.start]
        for end, run in enumerate(session):
            if run.trace.error:
                kept = self.options.keep_failed and has_input(run.trace)
                if not kept:
                    hint = stored_advice.KEEP_FAILED if has_input(run.trace) else NO_INPUT
                    self._skip([run], f"{FAILED}; {hint}")
                reason = f"it follows a failed run of its session; {stored_advice.CONVERT_ALONE}"
                self._skip(session[end + 1 :], reason)
                return session[: end + 1] if kept else session[:end]
        return session

    def _sample(self, sessions: list[_SessionOutline]) -> list[list[int]]:
        """Return the places of the sessions that are drawn. Only those are tried as cases."""
        tried: set[int] = set()

        def makes_a_case(at: int) -> bool:
            tried.add(at)
            return bool(self._convert(self._chosen_at(sessions[at].places), draft=True))

        paths = [(each.id, each.path) for each in sessions]
        drawn = spread_sample(paths, self.options.sample or 0, self.options.seed, makes_a_case)
        for at, each in enumerate(sessions):
            self.log.skipped += () if at in tried else each.if_not_drawn
        return [sessions[at].places for at in sorted(drawn)]

    def _convert(
        self, session: list[TracedRun], lent: Sequence[Call] = (), draft: bool = False
    ) -> list[tuple[Case, list[str]]]:
        """Return the session's cases, each with its notices, or log why there is none."""
        try:
            if self.options.per_turn and len(turns_of(session)) > 1:
                return self._convert_turns(session, lent)
            policy = self.tools.policy
            return [case_of(session, self.options, self._registry, policy, lent, draft=draft)]
        except CasewrightError as error:
            self._skip(session, str(error.problems[0]))
            return []

    def _convert_turns(
        self, session: list[TracedRun], lent: Sequence[Call]
    ) -> list[tuple[Case, list[str]]]:
        made, left_out, policy = [], [], self.tools.policy
        for turn in turns_that_matter(session, policy, lent):
            try:
                case, notices = case_of([turn.run], self.options, self._registry, policy, turn.lent)
            except CasewrightError as error:
                left_out.append(str(error.problems[0]))
            else:
                made.append((turn.placed(case, f"trace-{session[0].id}"), notices))
        if not made:
            raise CasewrightError(left_out[0] if left_out else NO_TURN_MATTERS)
        made[0][1].extend(f"a turn of its conversation is left out: {why}" for why in left_out)
        return made

    def _skip(self, runs: Sequence[TracedRun], reason: str) -> None:
        self.log.skipped += _skips(runs, reason)


def _skips(runs: Sequence[TracedRun], reason: str) -> list[Skipped]:
    # Interned, since a large export repeats them a million times.
    return [
        Skipped(run.id, sys.intern(reason), run.file and sys.intern(run.file), run.line)
        for run in runs
    ]


class _SessionOutline(NamedTuple):
    """What drawing a sample needs to know of a conversation."""

    places: list[int]
    id: str
    #: The hash of the tools that it called, in their order.
    path: str
    if_not_drawn: list[Skipped]

    @classmethod
    def of(cls, places: list[int], session: list[TracedRun]) -> _SessionOutline:
        expect = path_checks([turn for _, turn in turns_of(session)])
        path = sys.intern(digest(expect.get("tool_order") or expect.get("tools")))
        return cls(places, session[0].id, path, _skips(session, "not in the sample"))


class KnownNames:
    """The tools, scores and metadata keys in some traces, for catching misspelt options."""

    def __init__(self, keep_ids: bool = False) -> None:
        self._keeps_ids = keep_ids
        self._ids: set[str] = set()
        self._tools: set[str] = set()
        self._scores: set[str] = set()
        self._keys: set[str] = set()

    def learn(self, trace: Trace) -> None:
        self._tools.update(call.name for call in trace.seen_calls)
        self._scores.update(trace.scores)
        if self._keeps_ids:
            self._ids.update(names_of(trace))
        self._keys.update(trace.metadata.keys() - {MODEL_CALLS})

    def require(
        self, select: TraceFilter, keys: Sequence[str] = (), tools: Sequence[str] = ()
    ) -> None:
        """Raise for each name in `select`, `keys` or `tools` that no trace has."""
        problems = [
            Problem(f"no trace has the {noun} {name!r}", suggest_or_list(name, known))
            for noun, wanted, known in (
                ("id", select.traces, self._ids),
                ("tool", dict.fromkeys([*select.tools, *tools]), self._tools),
                ("score", {**select.min_scores, **select.max_scores}, self._scores),
                ("metadata key", keys, self._keys),
            )
            for name in wanted
            if name not in known
        ]
        if problems:
            raise CasewrightError(problems)
