"""The time, as a trial sees it."""

from datetime import UTC, datetime

from casewright.runtime.intercept.recorder import current


def now() -> datetime:
    """Return the case's `now` in a trial that has one, or else the real time, with a zone."""
    recorder = current()
    return (recorder and recorder.environment.now) or datetime.now(UTC)
