"""`assign()`: which arm of an A/B test a session is in."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from uuid import UUID

from casewright.errors import CasewrightError
from casewright.runtime.intercept.recorder import Recorder, current
from casewright.runtime.production.trace_files import warn_once
from casewright.runtime.production.tracing import RequestRecorder


def assign(
    experiment: str, session: str | int | UUID | None, arms: Mapping[str, float] | Sequence[str]
) -> str:
    """Return the arm that `session` is in, and stamp it on the trace for `compare --traces`.

        with casewright.trace("support", input=question, session_id=id) as request:
            arm = casewright.assign("tone", id, {"control": 90, "brief": 10})

    `arms` maps names to weights, or lists names of equal weight. A session gets the same arm in
    every process. With no session, it gets the first arm and no stamp. A trial gets the first arm
    too, or the one named in `CASEWRIGHT_ARMS`.
    """
    weights = _read_weights(arms)
    if not (isinstance(experiment, str) and experiment):
        raise CasewrightError("an experiment needs a name")
    recorder = current()
    if recorder is not None and not isinstance(recorder, RequestRecorder):
        return _arm_in_trial(experiment, weights, recorder)
    # Any other object might print as its address, which changes from one request to the next.
    if not isinstance(session, str | int | UUID) or not str(session).strip():
        warn_once(f"a request has no session id, so it takes no part in {experiment!r}")
        return _first_arm(weights)
    key = hashlib.sha256(json.dumps([experiment, str(session)]).encode()).hexdigest()[:32]
    # Each arm draws an exponential wait, and the shortest wins. So the order of the arms does not
    # matter, and raising one weight moves sessions only into that arm.
    _, arm = min((_draw_wait(key, arm) / weight, arm) for arm, weight in weights.items() if weight)
    if recorder is None:
        warn_once(f"an arm of {experiment!r} was assigned outside a trace, and is not recorded")
    else:
        recorder.stamp(experiment, {"arm": arm, "session": key, "weights": weights})
    return arm


def _read_weights(arms: Mapping[str, float] | Sequence[str]) -> dict[str, float]:
    given = dict.fromkeys(arms, 1.0) if isinstance(arms, list | tuple) else arms
    if not (
        isinstance(given, Mapping)
        and all(isinstance(arm, str) and arm for arm in given)
        and all(isinstance(w, int | float) and 0 <= w < math.inf for w in given.values())
        and any(given.values())
    ):
        hint = 'write them like {"control": 90, "new": 10}'
        raise CasewrightError("arms need names, and weights of 0 or more that are not all 0", hint)
    return {arm: float(weight) for arm, weight in given.items()}


def _first_arm(weights: dict[str, float]) -> str:
    return next(arm for arm, weight in weights.items() if weight)


def _draw_wait(key: str, arm: str) -> float:
    draw = int.from_bytes(hashlib.sha256(json.dumps([key, arm]).encode()).digest()[:6])
    return -math.log((draw + 0.5) / 2**48)


def _arm_in_trial(experiment: str, weights: dict[str, float], recorder: Recorder) -> str:
    """Return a trial's arm: the one that `CASEWRIGHT_ARMS` names, or else the first."""
    named = [arm.strip() for arm in os.environ.get("CASEWRIGHT_ARMS", "").split(",") if arm.strip()]
    own = [arm for arm in weights if arm in named]
    if named and len(own) != 1:
        # Or a misspelt arm would pass on the strength of the first one.
        choices = ", ".join(weights)
        reason = f"CASEWRIGHT_ARMS must name one arm of {experiment!r}: {choices}"
        recorder.obstruct(reason, decisive=True)
    return own[0] if own else _first_arm(weights)
