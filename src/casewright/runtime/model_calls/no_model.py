"""Making this process one in which no model is called, as a worker under `replay` is."""

from __future__ import annotations

import os

from casewright.runtime.model_calls import http_hooks, routing
from casewright.runtime.model_calls.keys import replaced_keys
from casewright.runtime.model_calls.unseen import stopping_children


def replay_in_this_process(*, has_agent: bool = True) -> None:
    """Refuse each model call that has no trial. If it `has_agent`, its children make none."""
    routing.process_replays = True
    os.environ.update(replaced_keys(os.environ) | (stopping_children() if has_agent else {}))
    http_hooks.install()
