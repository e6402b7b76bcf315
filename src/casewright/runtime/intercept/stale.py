"""Finding, as a tool is called, that its recordings no longer fit it.

What is found is the data of a `Staleness`, which goes on the call and makes its trial an `error`.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from casewright.runtime.intercept.arguments import differing_names, significant_args
from casewright.runtime.intercept.fingerprints import with_real_values
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.python_schemas import Schema
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.schema_fit import allows_null, argument_fits, result_misfits

#: The key of a recording in a job that says how the real tool's results have lately differed.
SEEN_TO_DIFFER = "stale"

_MOST_CHANGES = 4


class ArgumentChange(NamedTuple):
    """How a tool's parameters differ from the arguments of one recording."""

    #: The recording's position in its snapshot, and its arguments.
    position: int
    recorded: dict[str, Any]
    gone: list[str]
    added: list[str]
    retyped: list[str]
    #: The new name of each argument that is gone, where the call shows one.
    renamed: dict[str, str]
    #: The arguments that the change does not touch, and in which the call differs all the same.
    differing: list[str]
    #: The call asks just what the recording did, under the new names.
    is_same_call: bool

    def to_staleness(self) -> dict[str, Any]:
        changes = [f"takes {new} in place of {old}" for old, new in self.renamed.items()]
        changes += (f"no longer takes {name}" for name in self.gone if name not in self.renamed)
        changes += (f"now needs {name}" for name in self.added if name not in self.renamed.values())
        changes += (f"takes {name} as another type" for name in self.retyped)
        touched = (*self.gone, *self.retyped)
        return {
            "part": "arguments",
            "changes": changes,
            "renamed": self.renamed,
            "dropped": [name for name in self.gone if name not in self.renamed],
            "added": sorted({*self.added, *self.renamed.values()}),
            "recorded": {name: self.recorded[name] for name in touched},
        }


def stale_result(recorded: dict[str, Any], schema: Schema) -> dict[str, Any] | None:
    """Return the `Staleness` of a recorded result that the tool could no longer give."""
    result = recorded.get("result")
    changes = result_misfits(result, schema) or recorded.get(SEEN_TO_DIFFER)
    if not changes or is_refusal(recorded["tool"], recorded.get("args"), result):
        return None
    return {"part": "result", "changes": changes[:_MOST_CHANGES]}


def all_fit(
    request: CallRequest, schema: Schema, snapshot: list[dict[str, Any]], policy: ToolPolicy
) -> bool:
    """Return whether a call's tool takes the arguments of each of its recordings."""
    if "properties" not in schema or request.tool in policy.by_order:
        return True
    parameters, is_open = schema["properties"], schema.get("additionalProperties")
    required = _required(request, schema)
    for args in (call.get("args", {}) for call in snapshot if call["tool"] == request.tool):
        if not required <= args.keys() | request.ignore or not all(
            argument_fits(value, name, schema) if name in parameters else is_open
            for name, value in args.items()
        ):
            return False
    return True


def changed_arguments(
    request: CallRequest,
    schema: Schema,
    snapshot: list[dict[str, Any]],
    policy: ToolPolicy,
    taken: Collection[int] = (),
) -> ArgumentChange | None:
    """Return how the tool has changed since the recording that comes closest to a call.

    `None` means that the call has a recording, or lacks one for some other reason. `taken` are the
    positions of the writes that earlier calls stood for.
    """
    if request.args is None:
        return None
    ignored = {*request.ignore, *policy.ignore.get(request.tool, ())}
    changes, has_fitting = [], False
    for position, call in enumerate(snapshot):
        if call["tool"] != request.tool:
            continue
        change = _compare(request, schema, position, call.get("args", {}), ignored)
        if change.gone or change.added or change.retyped:
            # The real tool may have refused it for these very arguments.
            was_refused = call.get("error") or is_refusal(
                request.tool, call.get("args"), call.get("result")
            )
            if not was_refused or (change.renamed and change.is_same_call):
                changes.append(change)
        elif change.differing:
            has_fitting = True
        else:
            return None
    closest = min(
        changes,
        key=lambda c: (len(c.differing), c.position in taken, not c.is_same_call),
        default=None,
    )
    if closest is None or (has_fitting and not closest.is_same_call):
        return None
    return closest


def _compare(
    request: CallRequest, schema: Schema, position: int, args: dict[str, Any], ignored: set[str]
) -> ArgumentChange:
    asked = request.args or {}
    recorded = with_real_values(args, asked)
    old, new = (significant_args(a, request.defaults, ignored) for a in (recorded, asked))
    differing, parameters = differing_names(old, new), schema["properties"]
    unknown = [] if schema.get("additionalProperties") else [n for n in args if n not in parameters]
    # One that the call has too, or that takes no part in a match, is not what stands between them.
    gone = [name for name in unknown if name in differing]
    unrecorded = [name for name in parameters if name not in args and name not in ignored]
    required = _required(request, schema)
    added = [n for n in unrecorded if n in required and (n in differing or n not in asked)]
    retyped = [
        name
        for name in differing
        if name in parameters
        and not argument_fits(recorded.get(name), name, schema)
        and argument_fits(asked.get(name), name, schema)
    ]
    unasked = {name: recorded[name] for name in unknown if name not in asked}
    given = {name: new.get(name) for name in unrecorded if name in differing}
    renamed = _renames(unasked, given, {*gone, *added})
    if not (gone or added or retyped or ignored.intersection(renamed)):
        renamed = {}
    gone = list(dict.fromkeys([*gone, *renamed]))
    rest = [n for n in differing if n not in (*gone, *added, *retyped, *renamed.values())]
    is_same_call = not (rest or retyped or set(added) - set(renamed.values())) and all(
        name in ignored or _is_same(recorded[name], new.get(renamed[name])) for name in renamed
    )
    return ArgumentChange(position, recorded, gone, added, retyped, renamed, rest, is_same_call)


def _required(request: CallRequest, schema: Schema) -> set[str]:
    """Return the arguments that a call must give. OpenAI's strict schemas list every one."""
    listed = (name for name in schema.get("required") or () if name not in request.defaults)
    return {name for name in listed if not allows_null(name, schema)}


def _renames(old: dict[str, Any], new: dict[str, Any], likely: set[str]) -> dict[str, str]:
    """Pair old names with new ones by their values, and then the last two `likely` ones."""
    renamed: dict[str, str] = {}
    for name, value in old.items():
        free = (each for each in new if each not in renamed.values())
        if found := next((each for each in free if _is_same(value, new[each])), None):
            renamed[name] = found
    old_left = [name for name in old if name not in renamed]
    new_left = [name for name in new if name not in renamed.values()]
    old_left = [name for name in old_left if name in likely] or old_left
    new_left = [name for name in new_left if name in likely] or new_left
    if len(old_left) == len(new_left) == 1:
        renamed[old_left[0]] = new_left[0]
    return renamed


def _is_same(a: Any, b: Any) -> bool:
    return not differing_names({"value": a}, {"value": b})
