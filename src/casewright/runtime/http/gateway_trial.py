"""What an HTTP agent needs to know of a trial that the gateway serves."""

from __future__ import annotations

from typing import Protocol


class GatewayTrial(Protocol):
    """See `casewright.gateway.trial.RemoteTrial`, which is in a higher layer."""

    url: str
    calls: int
    called: set[str]
    listed: set[str]
    saw_model: bool
    lists_calls: bool
    is_answered: bool
