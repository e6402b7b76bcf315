"""Production traces, sorted into the sessions of two arms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from casewright.core import Trace, digest
from casewright.errors import Advice, CasewrightError, Problem, count, some, suggest_or_list
from casewright.formats.traces import ReadTrace
from casewright.ingest.convert_files import Paths, traces_in
from casewright.online.ab_result import Stamp
from casewright.runtime.production.tracing import ARMS_KEY
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import CopyDetector, RunBuffer, TracedRun, sessions_of, turns_of

#: For each session of an arm, where its traces are in the buffer.
Sessions = dict[str, list[int]]


@dataclass
class ArmSessions:
    """Reads traces into `buffer`, and keeps each arm's sessions in `arms`, the old arm first."""

    buffer: RunBuffer
    period: TraceFilter
    arms: tuple[Sessions, Sessions] = field(default_factory=lambda: ({}, {}))
    experiment: str | None = None
    #: What the weights give to the new arm.
    share: float | None = None
    traces: int = 0
    unreadable: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Sessions that were in both arms, and are now in neither.
    crossed: int = 0
    #: Traces that were left out as copies, though they may be other users'.
    guessed: int = 0

    def read_stamped(self, paths: Paths, names: tuple[str, str], experiment: str | None) -> None:
        """Read the traces that `assign` put into the arms with these names."""
        seen: dict[str, Counter[str]] = {}
        candidates: set[str] = set()
        shares: dict[float, str] = {}
        for found in self._read(paths):
            for name, stamp in self._stamps(found).items():
                seen.setdefault(name, Counter())[stamp.arm] += 1
                weights = [stamp.weights.get(arm) for arm in names]
                if experiment not in (None, name) or stamp.arm not in names:
                    continue
                if experiment is None and None in weights:
                    continue
                candidates.add(name)
                old, new = (weight or 0.0 for weight in weights)
                share, time = round(new / (old + new), 12), found.trace.started_at or ""
                shares[share] = min(shares.get(share, time), time)
                self._add(names.index(stamp.arm), stamp.session, found.trace)
        self.experiment = _experiment(experiment, candidates, seen, names)
        for name in names:
            if name not in (arms := seen[self.experiment]):
                message = f"there are no traces of the arm {name!r} in {self.experiment!r}"
                hint = suggest_or_list(name, arms)
                if len(arms) == 1:
                    hint = f"only {next(iter(arms))!r} has any, so check the names and the weights"
                raise CasewrightError(message, hint)
        if len(shares) > 1:
            periods = sorted((time, share) for share, time in shares.items())
            listed = some([f"{share:.1%} from {time}" for time, share in periods])
            message = f"the weights changed during the test, giving {names[1]!r} {listed}"
            hint = Advice(
                "a good or bad day would pass for an arm's effect; choose {} or {}",
                since=...,
                until=...,
            )
            raise CasewrightError(message, hint)
        (self.share,) = shares
        self._drop_crossed()

    def read_separate(self, old: Paths, new: Paths) -> None:
        """Read any tracer's traces, where each arm has files of its own."""
        alone = 0
        for side, paths in enumerate((old, new)):
            alike = Counter[str]()
            for found in self._read(paths):
                if not (session := found.trace.session_id):
                    alike[key := _content_hash(found.trace)] += 1
                    session = f"{key} {alike[key]}"
                self._add(side, session, found.trace)
            alone += alike.total()
        if alone:
            self.warnings.append(
                f"{count(alone, 'trace')} with no session id counted as a session each; "
                "if one user made several, the intervals are too narrow"
            )
        self._drop_crossed()

    def conversations(self, places: list[int]) -> Iterator[tuple[Trace, list[Trace]]]:
        """Yield each conversation of a session as one trace, with the traces that make it up."""
        for runs in sessions_of(map(self.buffer.get, places), RunBuffer()):
            traces = [run.trace for run in runs]
            error = next((trace.error for trace in traces if trace.error), None)
            turns = [turn for _, turn in turns_of(runs)]
            yield traces[0].replace(turns=turns, error=error), traces

    def _read(self, paths: Paths) -> Iterator[ReadTrace]:
        """Yield each trace of the period once, even where exports overlap."""
        copies, total, kept = CopyDetector(), 0, 0
        for found in traces_in(paths, self.unreadable.append):
            total += 1
            if self.period.objection(found.trace):
                continue
            # By all of its content: a later export may have feedback that an earlier one lacks.
            if not copies.is_copy(
                TracedRun.of(found.trace, str(found.file)), _content_hash(found.trace)
            ):
                kept += 1
                yield found
        self.guessed += copies.guessed
        if copies.count:
            left_out = count(copies.count, "copy", "copies")
            self.warnings.append(f"left out {left_out} of other traces")
        if not total:
            raise CasewrightError([*self.unreadable, Problem("there are no traces in these files")])
        if not kept:
            raise CasewrightError(f"none of the {total:,} traces is from the chosen period")

    def _add(self, side: int, session: str, trace: Trace) -> None:
        self.traces += 1
        self.arms[side].setdefault(session, []).append(self.buffer.put(TracedRun(trace, "")))

    def _stamps(self, found: ReadTrace) -> dict[str, Stamp]:
        try:
            given = found.trace.metadata.get(ARMS_KEY, {})
            stamps = {name: Stamp.from_data(stamp) for name, stamp in given.items()}
            if all(s.weights[s.arm] > 0 <= min(s.weights.values()) for s in stamps.values()):
                return stamps
        except (CasewrightError, AttributeError, KeyError):
            pass
        message = "this is not a stamp that `assign` made"
        place = str(found.file), found.line, None, ("metadata", ARMS_KEY)
        self.unreadable.append(Problem(message, "", *place))
        return {}

    def _drop_crossed(self) -> None:
        old, new = self.arms
        for session in old.keys() & new.keys():
            del old[session], new[session]
            self.crossed += 1
        if self.crossed and not (old and new):
            raise CasewrightError("the two arms have the same sessions", "give each its own traces")
        if self.crossed:
            self.warnings.append(f"left out {count(self.crossed, 'session')} seen in both arms")


def _content_hash(trace: Trace) -> str:
    return digest(trace.model_dump(mode="json"))


def _experiment(
    named: str | None, candidates: set[str], seen: dict[str, Counter[str]], arms: tuple[str, str]
) -> str:
    if not seen:
        hint = "call casewright.assign inside the `with casewright.trace(...)` block"
        raise CasewrightError("no trace is stamped with an arm", hint)
    if named is not None and named not in seen:
        message = f"no trace is from the experiment {named!r}"
        raise CasewrightError(message, suggest_or_list(named, seen))
    if named is not None or len(seen) == 1:
        return named or next(iter(seen))
    if len(candidates) == 1:
        return next(iter(candidates))
    listed = some([f"{name} ({some(sorted(seen[name]))})" for name in sorted(candidates or seen)])
    which = "several experiments have" if candidates else "no experiment has"
    message = f"{which} the arms {arms[0]!r} and {arms[1]!r}"
    raise CasewrightError(message, Advice(f"choose with {{}} from {listed}", experiment=...))
