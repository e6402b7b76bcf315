"""Finding the trial that decides on a request to a model. Replay sends none that has no trial."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from casewright.runtime.events import StrayCall
from casewright.runtime.intercept.recorder import Recorder, own_recorder, possible_trials
from casewright.runtime.model_calls.decisions import Forwarding, ModelAnswer, ModelRefusal

#: The code that runs here belongs to a run under `replay`, though perhaps to none of its trials.
replaying: ContextVar[bool] = ContextVar("casewright_replaying", default=False)
_process_replays = False
_OUTSIDE = (
    "a model was called outside any trial, as at import or in `setup`, and `replay` never calls "
    "one; make the call when the agent first needs it in each trial"
)


def replay_in_this_process() -> None:
    """Start a worker that may call no model, and whose SDKs need no key."""
    from casewright.runtime.model_calls.keys import placeholder_keys

    global _process_replays
    _process_replays = True
    os.environ.update(placeholder_keys(os.environ))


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
    is_outside = not trials and (_process_replays or replaying.get())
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
    return ModelRefusal(_OUTSIDE) if is_outside or "replay" in modes else None
