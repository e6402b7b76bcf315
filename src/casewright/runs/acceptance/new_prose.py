"""Finding the prose among the arguments of writes that a suite has not met before."""

from __future__ import annotations

from collections import defaultdict

from casewright.cases.prose import ArgumentValues
from casewright.cases.tool_survey import extended, pinned_arguments
from casewright.core import Suite, ToolRules, Trace, Trial
from casewright.runtime.intercept.arguments import leaves

#: A longer text is no choice from a list.
_LONGEST_CHOICE = 5

#: A tool, and the path of one of its arguments.
_Argument = tuple[str, str]


class NewProse:
    """Learns from trials. An argument that a recording, a stub or a check has is left alone."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        snapshots = {case.snapshot for case in suite.cases if case.snapshot}
        calls = [call for snapshot in snapshots for call in snapshot.load().calls]
        stubs = [*suite.stubs, *(stub for case in suite.cases for stub in case.stubs)]
        given = [(c.tool, c.args) for c in calls] + [(s.tool, s.args) for s in stubs]
        self._old = pinned_arguments(suite) | {(t, p) for t, args in given for p, _ in leaves(args)}
        #: For each argument and case, the texts of each trial.
        self._texts = defaultdict[_Argument, dict[str, set[frozenset[str]]]](dict)
        self._found: set[_Argument] = set()
        #: The tools that each case's trials called.
        self.called = defaultdict[str, set[str]](set)

    def learn(self, played: dict[str, list[Trial]]) -> Suite:
        """Return the suite with all the prose found so far under `tools.ignore`."""
        for id, trials in played.items():
            for trace in (trial.trace for trial in trials if trial.trace):
                self.called[id].update(call.name for call in trace.seen_calls)
                for argument, texts in self._new_texts(trace).items():
                    self._texts[argument].setdefault(id, set()).add(frozenset(texts))
        self._found.update(filter(self._is_prose, self._texts))
        ignore: dict[str, list[str]] = {}
        for tool, path in sorted(self._found):
            ignore.setdefault(tool, []).append(path)
        return self._suite.replace(tools=extended(self._suite.tools, ToolRules(ignore=ignore)))

    def _new_texts(self, trace: Trace) -> dict[_Argument, set[str]]:
        found, policy = defaultdict[_Argument, set[str]](set), self._suite.tools.policy
        for call in trace.seen_calls:
            if policy.kind_of(call.name, call.kind, call.args) == "write":
                for path, value in leaves(call.args):
                    if isinstance(value, str) and (call.name, path) not in self._old:
                        found[call.name, path].add(value)
        return found

    def _is_prose(self, argument: _Argument) -> bool:
        """A short phrase may be a choice, so it is prose only once it has varied in one case."""
        by_case, values = self._texts[argument].values(), ArgumentValues(argument[1])
        # Each text counts once: replays repeat one conversation, which says nothing of a list.
        texts = {text for trials in by_case for own in trials for text in own}
        for text in texts:
            values.learn(text, "")
        varies = any(len(trials) > 1 for trials in by_case)
        is_long = any(len(text.split()) > _LONGEST_CHOICE for text in texts)
        return (varies or is_long) and values.is_prose(of_a_read=False)
