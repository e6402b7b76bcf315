"""`run --tools extend`: running the reads that snapshots lack, and adding them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from casewright.cases.added_reads import is_polled, refreshable, with_reads
from casewright.cases.rerecord import with_recording
from casewright.cases.tool_survey import (
    ToolSurvey,
    additions,
    described,
    extended,
    pinned_arguments,
    without_ignoring,
)
from casewright.cases.weakening import find_disarmed_checks
from casewright.core import Call, Case, HttpAgent, Snapshot, SnapshotRef, Suite, Trial
from casewright.core.suite import ToolRules, reference_to
from casewright.errors import Advice, CasewrightError, some, suggest_or_list
from casewright.privacy.case_mapping import CaseMapping
from casewright.privacy.mapping_store import save_mapping
from casewright.privacy.mask_key import project_key
from casewright.privacy.origins import own_contacts
from casewright.runs.case_reads import CaseReads, describe_changes
from casewright.runs.mappings import find_mappings, lookalikes_in
from casewright.runtime.intercept.extension import ExtensionPlan
from casewright.runtime.intercept.tool_kinds import is_named_as_write
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.drafts import require_draft, require_ours
from casewright.storage.unused_snapshots import move_to_trash, unused_snapshots
from casewright.suites.load import open_suite_file
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

if TYPE_CHECKING:
    from casewright.runner.pools.attempt import Attempt
    from casewright.runner.pools.base import AgentInfo
    from casewright.runs.options import RunOptions
    from casewright.runtime.job import Job

_NO_MAPPING = (
    "the case is masked, and its real values are not on this machine; extend it where it was "
    "converted, or set that machine's CASEWRIGHT_MASK_KEY and put its traces in the project"
)


def require_extendable(suite: Suite, cases: Sequence[Case], options: RunOptions) -> None:
    """Raise unless this run can extend the suite's snapshots."""
    if suite.file is None or suite.approval:
        hint = "load a draft from a file; an approved version cannot change"
        raise CasewrightError("extending writes snapshots into the suite's file", hint)
    require_draft(suite.file)
    if suite.foreign:
        require_ours(open_suite_file(suite.file), can_save=False)
    if isinstance(suite.agent, HttpAgent) and suite.agent.gateway is None:
        hint = Advice("give {}, the function behind the endpoint", agent="module:function")
        raise CasewrightError("an HTTP agent's snapshots cannot be extended", hint)
    for name, why in (
        ("cluster", "real values stay on this machine"),
        ("baseline", "extending changes the cases; refresh the baseline afterwards"),
    ):
        if options.get(name) not in (None, False):
            given: dict[str, Any] = {name: ...}
            raise CasewrightError(Advice("{} cannot go with {}", tools="extend", **given), why)
    is_bare = (c for c in cases if not (c.snapshot or (suite.stubs_of(c) and not c.live)))
    if ids := [case.id for case in is_bare if is_runnable(case)]:
        hint = Advice("select the other cases, or make one with {}", tools="record")
        raise CasewrightError(f"there is no snapshot to extend for {some(ids)}", hint)
    for tool in confirmed_reads(options):
        if tool in suite.tools.writes:
            hint = "if it only reads, move it to `tools.reads` in the suite"
            raise CasewrightError(f"{tool} is listed as a write, which never runs", hint)
    if tools := sorted(set(_names(options.get("refresh"))) & set(suite.tools.by_order)):
        raise CasewrightError(f"{some(tools)} answers by order, so it cannot be refreshed")


def confirmed_reads(options: RunOptions) -> list[str]:
    """Return the tools that the user has called reads, by name."""
    return [*dict.fromkeys([*_names(options.get("reads")), *_names(options.get("refresh"))])]


def _names(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _require_recorded(tools: list[str], cases: Sequence[Case]) -> None:
    snapshots = {case.snapshot for case in cases if case.snapshot and tools}
    recorded = sorted({call.tool for snapshot in snapshots for call in snapshot.load().calls})
    for tool in tools:
        if tool not in recorded:
            hint = suggest_or_list(tool, recorded)
            raise CasewrightError(f"no snapshot has a call of {tool!r}", hint)


class Extending:
    """Plans each job's real reads, collects those of the trials that pass, and saves them."""

    def __init__(self, suite: Suite, cases: Sequence[Case], options: RunOptions) -> None:
        self._options = options
        self._confirmed, self._refresh = confirmed_reads(options), _names(options.get("refresh"))
        self._listed_reads = suite.tools.reads
        #: The suite to run, which lists the tools that the user has called reads.
        self.suite = suite.replace(tools=extended(suite.tools, ToolRules(reads=self._confirmed)))
        cases = list(filter(is_runnable, cases))
        _require_recorded(self._refresh, cases)
        self._mappings = find_mappings(suite, cases)
        self._declared: Mapping[str, object] = {}
        self._agent_tools: Collection[str] = ()
        self._reads: dict[str, CaseReads] = {}
        #: For each tool and the reason that it was refused, the ids of the cases.
        self._refusals: dict[tuple[str, str], set[str]] = {}

    def meet(self, agent: AgentInfo) -> None:
        """Learn the kinds that the agent's tools declare. Raise if one that is to run writes."""
        self._declared, self._agent_tools = agent.kinds, agent.tools
        for tool in self._confirmed:
            if agent.kinds.get(tool) == "write":
                raise CasewrightError(f"{tool} is declared a write, which never runs")
            is_read = agent.kinds.get(tool) == "read" or tool in self._listed_reads
            if not is_read and is_named_as_write(tool):
                hint = 'if it only reads, give it kind="read", or list it under `tools.reads`'
                raise CasewrightError(f"{tool} is named like a write, which never runs", hint)

    def prepare(self, job: Job, case: Case) -> None:
        """Let the job run the reads that its snapshot lacks."""
        if job.snapshot is None:
            return
        reads = self._reads.get(case.id) or self._reads.setdefault(case.id, self._begin(case))
        stubs = [stub | {"is_stub": True} for stub in job.stubs if "result" in stub]
        job.extension = ExtensionPlan(
            confirmed=self._confirmed,
            refresh=sorted({reads.snapshot.calls[n].tool for n in reads.withheld}),
            calls=[*job.snapshot, *stubs],
            mapping_class=reference_to(CaseMapping),
            mapping=self._mapping_of(case),
            has_masked_params=bool(
                lookalikes_in(case, [job.params, [t.params for t in case.turns]])
            ),
            obstacle=None if case.id in self._mappings else _NO_MAPPING,
        )._asdict()
        if reads.withheld:
            job.snapshot = with_reads(reads.snapshot, dropped=reads.withheld).to_data()["calls"]

    def _begin(self, case: Case) -> CaseReads:
        snapshot = case.snapshot.load() if case.snapshot else Snapshot(calls=[])
        policy, tools = self.suite.tools.policy, []
        for tool in self._refresh:
            if is_polled(snapshot, tool, policy):
                self._note(tool, "equal calls have a sequence of results, which would go", case.id)
            else:
                tools.append(tool)
        return CaseReads(case, snapshot, refreshable(snapshot, tools, policy))

    def _mapping_of(self, case: Case) -> dict[str, Any] | None:
        """Return the arguments of the case's `CaseMapping`, unless nothing is to be masked."""
        if not case.lookalikes and (case.allow_pii or not self._options.get("mask", True)):
            return None
        return {
            "key": project_key(),
            "rules": policy_for(suite=self.suite).rules.to_data(),
            "lookalikes": case.lookalikes,
            "values": [list(value) for value in self._mappings.get(case.id, ())],
            "own": own_contacts(
                [case.expect, *(turn.expect for turn in case.turns)], self._reads[case.id].snapshot
            ),
        }

    def add(self, attempt: Attempt, trial: Trial) -> Trial:
        """Take in a trial's real reads. Return the trial without what a real tool printed."""
        case, events = attempt.scorer.case, attempt.extended_reads
        if not events:
            return trial
        reads = self._reads[case.id]
        for refused in filter(None, (event.refused for event in events)):
            self._note(refused["tool"], refused["reason"], case.id)
            reads.has_fault |= refused["is_fault"]
        made = [event for event in events if event.call]
        reads.called.update(event.call["tool"] for event in made if event.call)
        if trial.status == "passed":
            reads.take(made)
        if not (trial.log and (mapping := self._mapping_of(case))):
            return trial
        mapping["values"] += max((event.values for event in events), key=len)
        return trial.replace(log=CaseMapping(**mapping).mask(trial.log))

    def _note(self, tool: str, reason: str, case_id: str) -> None:
        self._refusals.setdefault((tool, reason), set()).add(case_id)

    def save(self, path: Path) -> Iterator[str]:
        """Write the new snapshots into the suite file, and yield what the user should know."""
        dry_run = self._options.get("dry_run", False)
        ready = {
            id: reads
            for id, reads in self._reads.items()
            if not reads.has_fault and reads.new_snapshot().calls != reads.snapshot.calls
        }
        rules, left = self._new_rules(ready), dict[str, str]()

        def change(suite: Suite) -> Suite:
            cases = []
            for case in suite.cases:
                if reads := ready.get(case.id):
                    try:
                        case = self._extended(suite, case, reads)
                    except CasewrightError as error:
                        left[case.id] = str(error)
                cases.append(case)
            if left.keys() == ready.keys():
                return suite
            return suite.replace(cases=cases, tools=extended(suite.tools, rules))

        if ready:
            edit = edit_suite(path, change, dry_run=dry_run, may_weaken=False)
            rules = additions(edit.before.tools, edit.after.tools)
            old = {reads.case.snapshot.hash for reads in ready.values() if reads.case.snapshot}
            if not dry_run and (unused := old & unused_snapshots(path.parent)):
                move_to_trash(path.parent, unused)
        yield from describe_changes(
            [reads for id, reads in ready.items() if id not in left], dry_run
        )
        if ready and (lines := described(rules)):
            yield f"{'would add' if dry_run else 'added'} under `tools`: {'; '.join(lines)}"
        yield from (f"the snapshot of {id} stays: {why}" for id, why in left.items())
        yield from self._shortfalls()

    def _extended(self, suite: Suite, case: Case, reads: CaseReads) -> Case:
        if case.stimulus() != reads.case.stimulus():
            raise CasewrightError("the case was edited during the run")
        dry_run, extended = self._options.get("dry_run", False), reads.new_snapshot()
        calls = extended.calls
        made = lookalikes_in(case.replace(lookalikes=[v.lookalike for v in reads.values]), calls)
        # Masking must take the added calls for this agent's own, to know what it was never given.
        first_added = len(calls) - len(reads.calls)
        snapshot = _lent_from(first_added, extended, False)
        plain = case.replace(snapshot=snapshot, lookalikes=sorted({*case.lookalikes, *made}))
        # A new result may show that a value which the case has always had is personal.
        policy = policy_for(suite=suite, mask=self._options.get("mask", True))
        new = with_recording(plain, snapshot, "", policy.masker(dry_run=dry_run))
        masked = (new.snapshot or snapshot).load()
        new = new.replace(now=case.now, snapshot=_lent_from(first_added, masked, True))
        if problem := next(find_disarmed_checks(suite, plain, suite, new), None):
            raise CasewrightError(problem)
        if not dry_run:
            save_mapping(new, (value for value in reads.values if value.lookalike in made))
        return new

    def _new_rules(self, ready: dict[str, CaseReads]) -> ToolRules:
        """Return the prose of each tool that no snapshot had, and its kind if none is declared."""
        recorded = {call.tool for reads in self._reads.values() for call in reads.snapshot.calls}
        survey = ToolSurvey()
        for reads in ready.values():
            new = (call for call in reads.calls if call.tool not in recorded)
            survey.learn(Call(name=call.tool, args=call.args, kind="read") for call in new)
        found = without_ignoring(survey.rules(), pinned_arguments(self.suite))
        used = sorted({call.tool for reads in ready.values() for call in reads.calls})
        return found.replace(reads=[tool for tool in used if not self._declared.get(tool)])

    def _shortfalls(self) -> Iterator[str]:
        for (tool, reason), ids in self._refusals.items():
            yield f"{tool} was not added to {some(sorted(ids))}: {reason}"
        used = {tool for reads in self._reads.values() for tool in reads.called}
        for tool in self._confirmed if self._agent_tools else ():
            if tool not in self._agent_tools and tool not in used:
                hint = suggest_or_list(tool, self._agent_tools)
                yield f"the agent is not known to have the tool {tool!r}; {hint}"
        cases = dict(sorted(self._reads.items()))
        if faulty := [id for id, reads in cases.items() if reads.has_fault]:
            yield f"the snapshot of {some(faulty)} stays as it was, since a real read went wrong"
        if unkept := [id for id, reads in cases.items() if reads.lost_all]:
            yield (
                f"the reads of {some(unkept)} were not kept, as no trial that made them passed; "
                "if the new outcome is intended, give those reads stubs, and then accept it"
            )
        for tool in self._refresh:
            told = {id for (name, _), ids in self._refusals.items() if name == tool for id in ids}
            if idle := [id for id in cases if id not in told and cases[id].never_called(tool)]:
                yield f"{tool} was not refreshed in {some(idle)}, as no trial called it"


def _lent_from(start: int, snapshot: Snapshot, lent: bool) -> SnapshotRef:
    calls = snapshot.calls
    marked = (call.replace(lent=lent) for call in calls[start:])
    return SnapshotRef.of(snapshot.replace(calls=[*calls[:start], *marked]))
