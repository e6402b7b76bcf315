"""Finding the trial that decides on a request to a model. Replay sends none that has no trial."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from casewright.runtime.events import Obstructed, StrayCall
from casewright.runtime.intercept import children
from casewright.runtime.intercept.recorder import Recorder, own_recorder, possible_trials
from casewright.runtime.model_calls.decisions import Forwarding, ModelAnswer, ModelRefusal

#: The code that runs here belongs to a run under `replay`, though perhaps to none of its trials.
replaying: ContextVar[bool] = ContextVar("casewright_replaying", default=False)
#: The same holds for all the code in this process.
process_replays = False
_OUTSIDE = (
    "a model was called outside any trial, as at import or in `setup`, and `replay` never calls "
    "one; make the call when the agent first needs it in each trial"
)
_NOT_REPLAYABLE = (
    "a model was asked for over {}, which `replay` cannot answer and never sends; call it through "
    "httpx, requests, aiohttp or urllib, or use `--model-calls live`"
)


def stop_if_replaying(transport: str, is_for_model: Callable[[], Any]) -> None:
    """Raise, and keep the trial from passing, if `replay` would otherwise let a model be called."""
    trials = possible_trials()
    modes = [calls.mode for trial in trials if (calls := trial.environment.model_calls)]
    is_replay = "replay" in modes if trials else process_replays or replaying.get()
    if not (is_replay and is_for_model()):
        return
    message = _NOT_REPLAYABLE.format(transport)
    if children.is_child():
        children.may_run(children.MODEL_CALL)
    for trial in trials:
        trial.emit(StrayCall() if len(trials) > 1 else Obstructed(message, True))
    raise PermissionError(f"casewright: {message}")


def is_never_sent(url: Any) -> bool:
    """Whether a POST to this address is a model call that replay will answer or refuse."""
    modes = [
        calls.mode if (calls := trial.environment.model_calls) else "live"
        for trial in possible_trials()
    ]
    if set(modes) != {"replay"}:
        return False
    from casewright.runtime.model_calls.endpoints import endpoint_of

    return endpoint_of("POST", url, None) is not None


def decision_on(
    method: Any, url: Any, read_body: Callable[[], Any], trials: list[Recorder]
) -> ModelAnswer | Forwarding | None:
    """Decide on a request that one of `trials` may have made. `None` leaves it alone."""
    own = own_recorder()
    involved = [each for each in (*trials, own) if each and each.environment.model_calls]
    is_outside = not trials and (process_replays or replaying.get())
    if not (involved or is_outside):
        return None
    from casewright.runtime.model_calls.endpoints import endpoint_of, may_be_for_model

    if not may_be_for_model(url):
        return None
    calls = trials[0].environment.model_calls if len(trials) == 1 else None
    if calls and (trials[0].alone or trials[0] is own):
        decision: ModelAnswer | Forwarding | None = calls.decide(method, url, read_body())
        return decision
    if endpoint_of(method, url, read_body()) is None:
        return None
    for trial in trials:  # It would be missing from a recording, or be another trial's.
        trial.emit(StrayCall())
    modes = {each.environment.model_calls.mode for each in involved if each.environment.model_calls}
    if not (is_outside or "replay" in modes):
        return None
    if children.is_child() and not trials:
        from casewright.runtime.model_calls.unseen import refuse_in_child

        return refuse_in_child()
    return ModelRefusal(_OUTSIDE)
