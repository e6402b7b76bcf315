"""Answering tool calls from a snapshot.

A call's key is its tool and its arguments. Recordings are used first in, first out within a
key, so polling keeps its sequence, and in any order across keys. Each is used once.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Collection, Mapping
from typing import Any

from casewright.errors import count, suggest

_AGAIN = "if the new call is right, record the case again with `run --tools record`"


class SnapshotMiss(Exception):
    """The snapshot has no recording for a call. The trial is an `error`, caught or not."""


class Replay:
    def __init__(
        self,
        calls: list[dict[str, Any]],
        ignore: Mapping[str, Collection[str]],
        by_order: Collection[str],
        used: Collection[int] = (),
    ) -> None:
        self._calls = calls
        #: The positions in `calls` of the recordings that have been taken.
        self.used = set(used)
        self._ignore = ignore
        self._by_order = by_order
        self._by_tool: dict[str, dict[int, dict[str, Any]]] = {}
        for position, call in enumerate(calls):
            self._by_tool.setdefault(call["tool"], {})[position] = call.get("args", {})
        self._unused: dict[str, dict[str, list[int]]] = {}
        self._lock = threading.Lock()

    def arguments(self) -> list[Any]:
        """JSON values, with which another process makes a `Replay` that goes on from here."""
        return [self._calls, self._ignore, self._by_order, sorted(self.used)]

    def take(
        self,
        tool: str,
        args: dict[str, Any],
        defaults: Mapping[str, Any],
        ignore: Collection[str],
    ) -> dict[str, Any]:
        """The next recording of this call, as the data of a `RecordedCall`.

        A recording from a trace lacks the arguments that the model left out, so both sides are
        compared with the tool's `defaults` filled in.
        """
        ignored = {*ignore, *self._ignore.get(tool, ())}

        def significant(given: Mapping[str, Any]) -> dict[str, str]:
            if tool in self._by_order:
                return {}
            return {k: _key(v) for k, v in {**defaults, **given}.items() if k not in ignored}

        with self._lock:
            if tool not in self._unused:
                self._unused[tool] = {}
                for position, given in reversed(self._by_tool.get(tool, {}).items()):
                    if position not in self.used:
                        key = _key(significant(given))
                        self._unused[tool].setdefault(key, []).append(position)
            queue = self._unused[tool].get(_key(significant(args)))
            if queue:
                self.used.add(position := queue.pop())
                return self._calls[position]
        recorded = list(self._by_tool.get(tool, {}).values())
        differences = [_differing(significant(args), significant(other)) for other in recorded]
        why = self._explain(tool, recorded, differences)
        raise SnapshotMiss(f"the snapshot has no recording of {_show(tool, args)}: {why}")

    def _explain(self, tool: str, recorded: list[Any], differences: list[list[str]]) -> str:
        if not recorded:
            known = ", ".join(self._by_tool) or "no calls"
            hint = suggest(tool, self._by_tool)
            return (
                f"it holds {known}{f' ({hint})' if hint else ''}; {_AGAIN}, or let the tool run "
                f"with `tools: {{live: [{tool}]}}`"
            )
        differing, nearest = min(zip(differences, recorded, strict=True), key=lambda p: len(p[0]))
        if not differing:
            times = count(differences.count([]), "time")
            return f"it was recorded {times}, and the agent called it once more; {_AGAIN}"
        names = ", ".join(differing)
        return (
            f"the nearest is {_show(tool, nearest)}, which differs in {names}; if that does not "
            f"matter, add `tools: {{ignore: {{{tool}: [{names}]}}}}` to the suite; {_AGAIN}"
        )


def _differing(a: dict[str, str], b: dict[str, str]) -> list[str]:
    return sorted(name for name in a.keys() | b.keys() if a.get(name) != b.get(name))


def _key(value: Any) -> str:
    return json.dumps(_whole_floats_as_ints(value), sort_keys=True)


def _whole_floats_as_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_floats_as_ints(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_as_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _show(tool: str, args: dict[str, Any]) -> str:
    # A long value is left out whole: half of one could get past masking.
    shown = {
        name: value if len(json.dumps(value)) <= 300 else "..." for name, value in args.items()
    }
    return f"{tool}({json.dumps(shown, ensure_ascii=False)})"
