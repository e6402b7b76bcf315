"""One trial's copies: making them, seeing that its tools use them, and removing them."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casewright.errors import suggest_or_list
from casewright.runtime.context import setting
from casewright.runtime.copies import guard, postgres_guard
from casewright.runtime.copies.end_state import end_state
from casewright.runtime.copies.folders import give_up_folder, take_folder
from casewright.runtime.copies.lookup import (
    CHILD_VARIABLE,
    NOTE,
    NoCopy,
    open_owners,
    owner_here,
)
from casewright.runtime.copies.plan import (
    COPYING,
    HALT_FILE,
    READING,
    REMOVING,
    TRIALS_FOLDER,
    CopyPlan,
    DataCopy,
    DataError,
    DataPlan,
)
from casewright.runtime.copies.policy import CopyPolicy
from casewright.runtime.events import CallBegan, CallEnded, DataRead, Event, PhaseBegan
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.recorder import Recorder, own_recorder
from casewright.runtime.intercept.refusals import is_refusal

ASK_EACH_TIME = (
    "have it call casewright.data each time that it connects, or set `isolation: fresh` if it "
    "keeps what that gives"
)
#: What a connection to a copy that has been removed raises.
_LOST_CONNECTION = frozenset(
    ("AdminShutdown", "DatabaseError", "InterfaceError", "OperationalError", "ProgrammingError")
)


@dataclass
class _InsideCall:
    began: CallBegan
    #: The copy was asked for, or opened, while it ran.
    used_copy: bool = False


class TrialCopies:
    """Use it through `private_copies`."""

    def __init__(self, plan: DataPlan, recorder: Recorder) -> None:
        self._plan, self._recorder, self.alone = plan, recorder, recorder.alone
        self.may_run_unseen = plan["may_run_unseen"]
        self._token = os.urandom(6).hex()
        self._database_prefix = f"{plan['prefix']}_{self._token}_"
        self._trials = Path(plan["folder"], TRIALS_FOLDER)
        self._folder = self._trials / self._token
        self._copies: dict[str, DataCopy] = {}
        self._originals = {copy["source"]: name for name, copy in plan["copies"].items()}
        self._secrets: list[str] = []
        self.is_open = self._has_start = self._is_reading = self._was_used = False
        #: Code other than the agent's has run since the copies were made.
        self.may_have_changed = False
        #: A tool may have found its copy in a way that leaves no sign.
        self._has_unseen_uses = any(copy["env"] for copy in plan["copies"].values())
        self._policy = self.policy_for(ToolPolicy())
        self._running: dict[int, _InsideCall] = {}
        #: The writes that took effect without a sign that they used a copy.
        self._unproven: list[str] = []
        #: What keeps the trial from counting, unless the copies end as they began.
        self._doubts: list[str] = []
        self._has_refusals = False

    # Making and removing

    def make(self, cleanup: ExitStack) -> None:
        with suppress(FileNotFoundError):
            reason = Path(self._plan["folder"], HALT_FILE).read_text(encoding="utf-8")
            raise DataError(f"it was not run, as in another trial {reason}")
        take_folder(self._folder)
        cleanup.callback(give_up_folder, self._folder)
        for number, (name, plan) in enumerate(self._plan["copies"].items()):
            try:
                self._copies[name] = copy = self._copy_of(plan, number)
            except (DataError, OSError) as error:
                raise DataError(f"the data {name!r} could not be copied: {error}") from None
            cleanup.callback(_remove, copy)
        if self.alone:
            locations = json.dumps({name: self._location(name) for name in self._copies})
            # The suite's variables are never set back, as such a process plays only this trial.
            os.environ.update(self.variables | {CHILD_VARIABLE: locations})
            cleanup.callback(_unset_for_children, locations)
        self._recorder.listeners.append(self._on_event)

    def _copy_of(self, plan: CopyPlan, number: int) -> DataCopy:
        if server := plan["server"]:
            from casewright.runtime.copies.postgres import PostgresCopy, secrets_in

            self._secrets += secrets_in(server)
            return PostgresCopy(server, plan["master"], f"{self._database_prefix}{number}")
        (folder := self._folder / str(number)).mkdir(exist_ok=True)
        if plan["kind"] == "sqlite":
            from casewright.runtime.copies.sqlite import SqliteCopy

            return SqliteCopy.make(Path(plan["master"]), folder)
        from casewright.runtime.copies.files import FolderCopy, JsonCopy

        return (JsonCopy if plan["kind"] == "json" else FolderCopy)(Path(plan["master"]), folder)

    # Finding a copy

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that the suite names, each with its copy's path or URL."""
        plans = self._plan["copies"].items()
        return {env: self._location(name) for name, plan in plans if (env := plan["env"])}

    def location_of(self, name: str, default: object) -> str:
        if name not in self._copies:
            hint = suggest_or_list(name, self._copies)
            raise self._refuse(
                f"casewright.data was asked for {name!r}, which the case lacks; {hint}"
            )
        if default and isinstance(default, str | os.PathLike) and Path(default).suffix:
            self._originals.setdefault(os.path.realpath(default), name)
        self._note_use()
        return self._location(name)

    def _location(self, name: str) -> str:
        location, plan = self._copies[name].location, self._plan["copies"][name]
        if not (scheme := plan["scheme"]):
            return location
        if plan["server"]:
            return scheme + location.removeprefix("postgresql")
        # In SQLAlchemy's URL for SQLite, the third slash is not part of the path.
        return f"{scheme}://{'/' if scheme.startswith('sqlite') else ''}{location}"

    # The trial

    def policy_for(self, policy: ToolPolicy) -> CopyPolicy:
        self._policy = CopyPolicy(policy, self._plan["inside"], self._plan["reads_run"])
        return self._policy

    @contextmanager
    def observed(self) -> Iterator[None]:
        """Wrap the agent's part of the trial, and send the end state of each copy."""
        with self._reading():
            for copy in self._copies.values():
                copy.mark_start(self.may_have_changed)
            self._has_start = True
        self._recorder.emit(PhaseBegan("agent"))
        yield
        if not self._has_start or self._recorder.abandoned:
            return
        with self._reading():
            plans = self._plan["copies"]
            was_used = not self._unproven or self._was_used or self._had_visitors()
            states = [end_state(n, copy, plans[n]["queries"]) for n, copy in self._copies.items()]
            self._recorder.emit(DataRead(states))
            is_unchanged = all(state["changes"] == [] for state in states)
            if self._doubts and not is_unchanged:
                self._recorder.obstruct(self._doubts[0], decisive=True)
            if self._has_refusals and not self._was_used and (advice := self._policy.none_inside()):
                self._recorder.obstruct(advice, decisive=True)
            if self._unproven and is_unchanged:
                reason = (
                    f"{self._unproven[0]} is said to stay inside the copy and reported a write, "
                    "but it did not ask for the copy, and the copy has not changed; see that it "
                    "commits, and that it does not write to the real data"
                )
                self._recorder.obstruct(reason, decisive=True)
                if not was_used:
                    self._halt(reason)

    def doubt_unless_unchanged(self, tool: str, reason: str) -> bool:
        """Take over a doubt about whether `tool` wrote, if the copies can settle it."""
        if is_inside := self._policy.is_inside(tool):
            self._doubts.append(reason)
        return is_inside

    def _had_visitors(self) -> bool:
        servers = (copy for copy in self._copies.values() if hasattr(copy, "has_had_visitors"))
        return any(copy.has_had_visitors() for copy in servers)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._recorder.emit(PhaseBegan(READING))
        self._is_reading = True
        try:
            yield
        except (DataError, OSError) as error:
            self._recorder.obstruct(
                f"the copy of the data could not be read: {error}", decisive=True
            )
        finally:
            self._is_reading = False

    # Watching the tools

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CallEnded) and event.fields.get("unrecorded"):
            self._has_refusals = True
        if isinstance(event, CallBegan) and self._policy.is_inside(event.name):
            self._running[event.number] = _InsideCall(event)
        elif isinstance(event, CallEnded) and (call := self._running.pop(event.number, None)):
            fields = event.fields
            if not (fields.get("replayed") or fields.get("unrecorded")):
                fields["inside"] = True
                if not (call.used_copy or fields.get("paused")):
                    self._account_for(call.began, fields)
        if self._secrets:
            vars(event).update(hide(vars(event), self._secrets))

    def _account_for(self, call: CallBegan, ended: dict[str, Any]) -> None:
        """Judge a call that ran, and did not itself ask for a copy."""
        has_failed = ended.get("error") or is_refusal(call.name, call.args, ended.get("result"))
        has_failed = has_failed or self._was_told_no(call)
        has_failed = has_failed and not ended.get("fault")  # A fault hides what the tool gave.
        if has_failed and ended.get("cause", {}).get("type") not in _LOST_CONNECTION:
            return
        wrote = not has_failed and self._policy.kind_of(call.name, call.kind, call.args) != "read"
        if self._was_used or self._has_unseen_uses:
            self._unproven += [call.name] if wrote else []
            return
        reason = (
            f"{call.name} is said to stay inside the copy, but the trial never asked for its copy, "
            f"so the tool may have used the real data or another trial's; {ASK_EACH_TIME}"
        )
        self._recorder.obstruct(reason, decisive=True)
        if wrote:
            self._halt(reason)

    def _was_told_no(self, call: CallBegan) -> bool:
        """Whether the tool asked for approval itself, and so may rightly have touched nothing."""
        log = self._recorder.notes.get("approvals")
        own = [r for r in (log.requests if log else ()) if r.inside and r.tool == call.name]
        return any(request.args == call.args and request.answer != "yes" for request in own[-1:])

    def _halt(self, reason: str) -> None:
        """Keep a stray write from being made again, and void the trials that it may have hit."""
        with suppress(OSError):
            Path(self._plan["folder"], HALT_FILE).write_text(reason, encoding="utf-8")
        for other in list(open_owners):
            if isinstance(other, TrialCopies) and other._trials == self._trials:
                other._recorder.obstruct(f"in another trial {reason}", decisive=True)

    def _note_use(self) -> None:
        self._was_used = True
        for call in list(self._running.values()):
            call.used_copy = True

    def on_process(self) -> None:
        self._has_unseen_uses |= bool(self._running)

    def on_open(self, path: str, writes: bool, is_database: bool) -> None:
        if self._is_reading:
            return
        if guard.is_within(path, str(self._folder)):
            return self._note_use()
        calls = list(self._running.values())
        who = calls[-1].began.name if calls else "the agent"
        if guard.is_within(path, str(self._trials)):
            raise self._refuse(f"{who} was kept from opening another trial's copy; {ASK_EACH_TIME}")
        originals = list(self._originals.items()) if writes or calls else ()
        if name := next((name for own, name in originals if guard.is_within(path, own)), None):
            raise self._refuse(
                f"{who} was kept from opening {Path(path).name}, which is the real data; "
                f"have it open what casewright.data({name!r}, ...) gives"
            )
        if is_database and writes and calls and not any(call.used_copy for call in calls):
            raise self._refuse(
                f"{who} is said to stay inside the copy, and was kept from opening the database "
                f"{Path(path).name}; have it open what casewright.data gives"
            )

    def has_database(self, name: str) -> bool:
        """Return whether a database on a PostgreSQL server is one of these copies."""
        return name.startswith(self._database_prefix)

    def refuse_write(self, tool: str, database: str) -> NoCopy:
        return self._refuse(
            f"{tool} is said to stay inside the copy, and was kept from writing to the database "
            f"{database}; {ASK_EACH_TIME}"
        )

    def _refuse(self, reason: str) -> NoCopy:
        self._recorder.obstruct(reason, decisive=True)
        return NoCopy(reason)


@contextmanager
def private_copies(plan: DataPlan, recorder: Recorder) -> Iterator[TrialCopies | None]:
    """Give the block its own copies. If they cannot be made, obstruct the trial and yield None."""
    if made := recorder.notes.get(NOTE):  # They were made before the agent was imported.
        yield made
        return
    recorder.emit(PhaseBegan(COPYING))
    copies = TrialCopies(plan, recorder)
    with ExitStack() as cleanup:
        try:
            with setting(owner_here, None):
                copies.make(cleanup)
        except (DataError, OSError) as error:
            recorder.obstruct(str(error), decisive=True)
            yield None
            return
        guard.install(find_watcher)
        postgres_guard.install()
        recorder.notes[NOTE], copies.is_open = copies, True
        open_owners.append(copies)
        try:
            with setting(owner_here, copies):
                yield copies
        finally:
            copies.is_open = False
            open_owners.remove(copies)
        if not recorder.abandoned:
            recorder.emit(PhaseBegan(REMOVING))


def find_watcher() -> Any:
    """Return what guards the files that this thread opens, if anything does."""
    own = owner_here.get()
    if own and own.is_open:
        return own
    recorder = own_recorder()
    if recorder and (noted := recorder.notes.get(NOTE)) and noted.is_open:
        return noted
    # Inline, a thread with no trial may be the runner's own, which does read the source.
    alone = [owner for owner in list(open_owners) if owner.alone]
    return alone[0] if len(alone) == 1 and _is_worker() else None


def _is_worker() -> bool:
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    return bool(spec and spec.name == "casewright.runtime.worker.process")


def hide(value: Any, secrets: list[str]) -> Any:
    """Return JSON values, or a text, without the secrets."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[hidden]") if secret in value else value
        return value
    if isinstance(value, dict):
        return {hide(key, secrets): hide(item, secrets) for key, item in value.items()}
    return [hide(item, secrets) for item in value] if isinstance(value, list) else value


def _remove(copy: DataCopy) -> None:
    with suppress(DataError, OSError):  # The end of the run removes whatever is left.
        copy.remove()


def _unset_for_children(value: str) -> None:
    if os.environ.get(CHILD_VARIABLE) == value:  # A trial that timed out may end after a later one.
        del os.environ[CHILD_VARIABLE]
