"""The texts of an agent that `improve` may rewrite."""

from __future__ import annotations

from casewright.runtime.events import TunableUsed
from casewright.runtime.intercept.recorder import Recorder, own_recorder

#: What a worker tries, from before it imports the agent. `None` in every other process.
_tried: dict[str, str] | None = None
#: The names and defaults that such a worker has been asked for.
_asked: dict[tuple[str, str], None] = {}


def tunable(name: str, default: str) -> str:
    """Return `default`, unless `casewright improve` is trying another text under this name."""
    if _tried is not None:
        texts = _tried
        _asked[_require_texts(name, default)] = None
    elif (recorder := own_recorder()) and recorder.texts is not None:
        texts = recorder.texts
        recorder.emit(TunableUsed(*_require_texts(name, default)))
    else:
        return default
    return texts.get(name, default)


def try_in_this_process(texts: dict[str, str] | None) -> None:
    global _tried
    _tried = texts


def report_asked(recorder: Recorder) -> None:
    """Tell a worker's trial of every text so far, since most are read once, on import."""
    for name, default in list(_asked):
        recorder.emit(TunableUsed(name, default))


def _require_texts(name: str, default: str) -> tuple[str, str]:
    if not (isinstance(name, str) and isinstance(default, str)):
        raise TypeError("casewright.tunable takes a name and a default, both of them text")
    return name, default
