"""Whether this system has process groups, which workers and background jobs need."""

from __future__ import annotations

import os

from casewright.errors import CasewrightError

#: Workers and background jobs are ended as a group, with whatever they started.
HAS_PROCESS_GROUPS = hasattr(os, "killpg")


def require_process_groups(what: str, hint: str = "") -> None:
    if not HAS_PROCESS_GROUPS:
        raise CasewrightError(f"{what} needs Linux or macOS", hint)
