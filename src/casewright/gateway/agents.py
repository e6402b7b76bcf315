"""A command, or an endpoint with a gateway, as a function that the conversation loop can call."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from casewright.errors import CasewrightError, missing_extra
from casewright.gateway.process import folder_for, require_program
from casewright.gateway.providers import model_variables, stand_in_keys
from casewright.gateway.trial import RemoteTrial
from casewright.runtime.events import BackingOff, Notice
from casewright.runtime.http.agent import http_agent, record_reply
from casewright.runtime.http.reply import BadReply, failure, reply_in
from casewright.runtime.intercept.recorder import Recorder, Undecided, current
from casewright.runtime.model_calls.child_variables import unproxied_loopback
from casewright.runtime.system import require_process_groups

if TYPE_CHECKING:
    from casewright.gateway.command import AgentProcess
    from casewright.gateway.server import Gateway

_LONGEST_MESSAGE = 600
#: For so long after an endpoint's last reply, a call that it left behind still counts.
_LINGER_S = 0.5
_REPLY_PATHS = {"output": "output", "tool_calls": "tool_calls", "usage": "usage"}
_ECHOED = "the agent's answer held one of its credentials, so the trace has a name in its place"
_DATA_NEEDS_GATEWAY = (
    "this case has data, and only the gateway can stop a write that leaves the copy; add "
    "`gateway: {}` to the agent, or if all its tools may run, set `live: true` on the case"
)
_NO_MODEL_CALL = (
    "no model call came through the gateway, so the agent may have called the model itself; "
    "give its client the gateway's base URL, or use `--model-calls live`"
)


def require_extra(settings: dict[str, Any]) -> None:
    """Raise unless the packages are installed that this data of `GatewaySettings` needs."""
    from importlib.util import find_spec

    if not all(map(find_spec, ["starlette", "uvicorn", *(["mcp"] if settings["mcp"] else [])])):
        raise missing_extra("the gateway", "gateway")


def build_agent(options: dict[str, Any], settings: dict[str, Any]) -> Callable[..., Any]:
    """Return the agent that `options` describe. Its `close` stops the gateway.

    They are the data of a `CommandAgent` or an `HttpAgent`, with the `listings` of its MCP
    servers, the kinds of their `tools` and any `notices`. `settings` are the run's.
    """
    trials = _Trials(options, settings["folders"])
    if "command" in options:
        agent = _command_agent(options, settings["folders"], trials)
    else:
        agent = http_agent(options, settings["timeout_s"], trials.for_endpoint)
    trials.start_gateway()
    vars(agent).update(is_remote=True, listed_tools=options["tools"], close=trials.close)
    return agent


class _Trials:
    """Opens a `RemoteTrial` for each recorder, and settles it as its conversation ends."""

    def __init__(self, options: dict[str, Any], folders: list[str]) -> None:
        self._options, self._folders = options, folders
        self.settings: dict[str, Any] | None = options["gateway"]
        self._gateway: Gateway | None = None

    def start_gateway(self) -> None:
        if self.settings is not None:
            require_extra(self.settings)
            from casewright.gateway.server import Gateway

            self._gateway = Gateway(self.settings, self._options["listings"], self._folders)

    def close(self) -> None:
        if self._gateway:
            self._gateway.close()

    def for_endpoint(self, recorder: Recorder) -> RemoteTrial:
        if "remote_trial" not in recorder.notes:
            self.open(recorder)
        trial: RemoteTrial = recorder.notes["remote_trial"]
        return trial

    def open(
        self, recorder: Recorder, start: Callable[[RemoteTrial], AgentProcess] | None = None
    ) -> None:
        """Open the recorder's trial. `start` starts its process."""
        if recorder.environment.approvals:
            raise Undecided(
                "this case has `approvals`, and a pause for a person is seen only in a Python "
                "agent; give the answer as a turn of the conversation"
            )
        trial = RemoteTrial(recorder, self.settings["mcp"] if self.settings else ())
        for notice in self._options["notices"]:
            recorder.emit(Notice(notice))
        stack, process = ExitStack(), None

        def end_turn(answered: bool) -> None:
            if answered:
                trial.is_answered = True
                return
            with stack:  # The conversation is over.
                if trial.is_answered and not recorder.abandoned:
                    _settle(trial, process)

        # First, so that what the process does as it exits is in the last turn's figures.
        recorder.unfinished = {trial: end_turn, **recorder.unfinished}
        recorder.notes["remote_trial"] = trial
        stack.callback(trial.close)
        if self._gateway:
            self._gateway.admit(trial)
        if start:
            process = recorder.notes["agent_process"] = start(trial)
            stack.callback(process.stop)


def _settle(trial: RemoteTrial, process: AgentProcess | None) -> None:
    """After the last reply, account for all that the gateway may not have seen."""
    if process and not process.finish():
        trial.note_left_running("a process running after its input had ended")
    elif process is None and trial.may_write:  # A server does not say when its work is over.
        trial.recorder.emit(BackingOff(_LINGER_S))
        time.sleep(_LINGER_S)
    trial.require_tools_seen()
    calls = trial.recorder.environment.model_calls
    if calls and not trial.saw_model:
        if calls.mode == "replay":
            trial.give_up(_NO_MODEL_CALL)
        else:
            trial.recorder.emit(Notice(f"in some trials, {_NO_MODEL_CALL}"))


def _command_agent(
    options: dict[str, Any], folders: list[str], trials: _Trials
) -> Callable[..., Any]:
    require_process_groups("a command agent", "serve the agent over HTTP")
    from casewright.gateway.command import AgentProcess

    command = options["command"]
    folder = folder_for(command, folders)
    try:
        require_program(command, folder)
    except CasewrightError as error:
        raise CasewrightError(problem.under("command") for problem in error.problems) from None

    def start(trial: RemoteTrial) -> AgentProcess:
        environment = _environment_of(trial, trials.settings)
        return AgentProcess(command, folder, environment, trial.recorder, trial.log)

    def agent(input: Any, history: Any, session_id: str, params: Any, model: Any) -> Any:
        recorder = current()
        assert recorder is not None
        environment = recorder.environment
        copies = recorder.notes.get("copies")
        if trials.settings is None and copies and not copies.may_run_unseen:
            raise Undecided(_DATA_NEEDS_GATEWAY)
        withholds = environment.withholds_tools and not copies
        if trials.settings is None and (withholds or environment.faults):
            hint = "add `gateway: {}` to the agent, and send its tool calls there"
            raise Undecided(f"this case {environment.needs}, which needs the gateway; {hint}")
        if "agent_process" not in recorder.notes:
            trials.open(recorder, start)
        trial: RemoteTrial = recorder.notes["remote_trial"]
        trial.is_answered = False
        turn = {"input": input, "history": history, "session_id": session_id, "params": params}
        turn |= {"model": model, "now": environment.now and environment.now.isoformat()}
        return _output_of(recorder.notes["agent_process"].ask(turn), trial)

    return agent


def _output_of(sent: dict[str, Any], trial: RemoteTrial) -> Any:
    """Record what a command's reply lists, and return its answer."""
    data = trial.hide(sent)
    if error := data.get("error"):
        raise failure(f"the agent raised {error}"[:_LONGEST_MESSAGE])
    if "output" not in data:
        raise BadReply("the agent's reply has neither `output` nor `error`")
    if data["output"] != sent["output"]:
        trial.recorder.emit(Notice(_ECHOED))
    reply = reply_in(data, _REPLY_PATHS)
    record_reply(trial.recorder, reply, trial)
    return reply.output


def _environment_of(trial: RemoteTrial, gateway: dict[str, Any] | None) -> dict[str, str]:
    environment = trial.recorder.environment
    # A run inside another's trial must not hand that trial's address on.
    own = ("CASEWRIGHT_GATEWAY", "CASEWRIGHT_NOW")
    variables = {name: value for name, value in os.environ.items() if name not in own}
    if environment.now:
        variables["CASEWRIGHT_NOW"] = environment.now.isoformat()
    if gateway is None:
        return variables
    variables |= {"CASEWRIGHT_GATEWAY": trial.url, "CASEWRIGHT_PYTHON": sys.executable}
    if environment.model_calls and environment.model_calls.mode == "replay":
        variables = trial.kept_from_models(variables) | stand_in_keys(gateway["models"])
    else:
        variables |= unproxied_loopback(variables)
    if gateway["models"]:
        variables |= model_variables(trial.url)
    return variables
