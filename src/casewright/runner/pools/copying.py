"""A pool that gives each trial of a case with `data` what it needs to make its private copies."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from casewright.copies.masters import Masters
from casewright.core import Case, Suite
from casewright.core.environment.data import DataSources
from casewright.errors import CasewrightError
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import AgentInfo, Pool
from casewright.runtime.copies.importing import importing
from casewright.runtime.copies.plan import DataError, DataPlan
from casewright.runtime.copies.trial import hide

#: Makes the pool that plays the trials, given the worker's setting `data`.
PoolMaker = Callable[[dict[str, Any]], Pool]


class CopyingPool:
    """With `imports_late`, each trial's process imports the agent once its copies are there."""

    lookahead = 0

    def __init__(self, suite: Suite, make_pool: PoolMaker, *, imports_late: bool) -> None:
        self._suite, self._make_pool, self._imports_late = suite, make_pool, imports_late
        self._masters: Masters | None = None
        self._pool: Pool | None = None
        self._refused: list[Attempt] = []

    def start(self) -> AgentInfo:
        suite = self._suite
        try:
            self._masters = Masters(suite.folder)
        except OSError as error:
            message = f"there is no room for copies of the data: {error.strerror}"
            raise CasewrightError(message, "set TMPDIR to a folder that can be written") from None
        if self._imports_late:
            self._pool = self._make_pool({"late": self._meet_agent()._asdict()})
            return self._pool.start()
        own = (source for case in suite.cases for source in case.data.values())
        paths = {source.path for source in (*suite.data.values(), *own)}
        data = {"sources": [str(((suite.folder or Path()) / path).resolve()) for path in paths]}
        with importing(data):  # An inline pool imports the agent as it is made.
            self._pool = self._make_pool(data)
        return self._pool.start()

    def _meet_agent(self) -> AgentInfo:
        """Import the agent in a process of its own, on copies that are then thrown away."""
        suite, failure = self._suite, DataError("no case that has data is enabled")
        for data in (suite.data_of(case) for case in suite.cases or [Case(id="chat")]):
            try:
                plan = data and self._plan(data, reads_run=False)
            except DataError as error:
                failure = error
                continue
            if plan:
                pool = self._make_pool({"plan": plan})
                try:
                    return pool.start()
                except CasewrightError as error:
                    hidden = (hide(p.message, _secrets_of(plan)) for p in error.problems)
                    problems = zip(error.problems, hidden, strict=True)
                    raise CasewrightError(p._replace(message=m) for p, m in problems) from None
                finally:
                    pool.close(at_once=True)
        raise CasewrightError(str(failure))

    def submit(self, attempt: Attempt) -> None:
        assert self._pool is not None
        if data := self._data_of(attempt):
            try:
                self._prepare(attempt, data)
            except (DataError, CasewrightError) as error:
                attempt.obstruct(str(error), decisive=True)
                return self._refused.append(attempt)
        return self._pool.submit(attempt)

    def _data_of(self, attempt: Attempt) -> DataSources:
        scorer = vars(attempt).get("scorer")  # A live chat has none.
        return self._suite.data_of(scorer.case) if scorer else self._suite.data

    def _prepare(self, attempt: Attempt, data: DataSources) -> None:
        job, scorer = attempt.job, vars(attempt).get("scorer")
        case: Case | None = scorer and scorer.case
        is_live = self._suite.tools.mode in ("live", "record") and not (case and case.lookalikes)
        reads_run = job.snapshot is None and (is_live or bool(case and case.live))
        job.data = self._plan(data, reads_run)
        if job.snapshot is None:  # In any mode, it answers or refuses the writes that leave.
            recorded = case.snapshot.load().calls if case and case.snapshot else []
            job.snapshot = [call.to_data() for call in recorded]
        job.data["may_run_unseen"] = reads_run and not (job.snapshot or job.stubs)
        for name, query in scorer.plan.queries if scorer else ():
            plan = job.data["copies"].get(name or next(iter(data)))
            if plan and query not in plan["queries"]:
                plan["queries"].append(query)

    def _plan(self, data: DataSources, reads_run: bool) -> DataPlan:
        assert self._masters is not None
        variables = [source.env for source in data.values() if source.env]
        if len(set(variables)) < len(variables):
            raise DataError("two entries of `data` have one `env`; give each its own variable")
        return {
            "folder": str(self._masters.folder),
            "prefix": self._masters.prefix,
            "copies": {name: self._masters.plan_for(name, source) for name, source in data.items()},
            "inside": self._suite.tools.inside,
            "reads_run": reads_run,
            "may_run_unseen": False,
        }

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        assert self._pool is not None
        self._pool.tell(attempt, turn)

    def wait(self, timeout_s: float) -> list[Attempt]:
        assert self._pool is not None and self._masters is not None
        refused, self._refused = self._refused, []
        ended = self._pool.wait(0 if refused else timeout_s)
        for attempt in ended:
            if plan := attempt.job.data:
                attempt.log = hide(attempt.log, _secrets_of(plan))
                try:
                    for name, source in self._data_of(attempt).items():
                        self._masters.require_unchanged(name, source)
                except DataError as error:
                    attempt.obstacle = None  # This is the graver news.
                    attempt.obstruct(str(error), decisive=True)
        return [*refused, *ended]

    def close(self, *, at_once: bool) -> None:
        try:
            if self._pool:
                self._pool.close(at_once=at_once)
        finally:
            if self._masters:
                self._masters.close()


def _secrets_of(plan: DataPlan) -> list[str]:
    if not (servers := [url for copy in plan["copies"].values() if (url := copy["server"])]):
        return []
    from casewright.runtime.copies.postgres import secrets_in

    return [secret for url in servers for secret in secrets_in(url)]
