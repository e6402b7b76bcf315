"""A suite in another tool's format. What that loses is found by reading the result back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casewright.checks import CheckRegistry
from casewright.checks.registry import BoundCheck, built_in_checks
from casewright.core import Case, Model, Suite, canonical
from casewright.errors import CasewrightError, DataPath, Problem, count, some
from casewright.files.documents import parse_document
from casewright.formats.suites import module_of
from casewright.formats.suites.meaning import missing_checks, shares_checks
from casewright.formats.suites.reading import translate, translate_sheet
from casewright.formats.suites.translation import with_cases
from casewright.formats.suites.writing import Expectation, ExportedCase
from casewright.formats.tables.delimited import normalise_newlines
from casewright.formats.tables.options import ImportOptions
from casewright.judges.judge import DEFAULT_THRESHOLD
from casewright.runtime.intercept.fingerprints import has_fingerprint
from casewright.storage.snapshots import SnapshotFolder
from casewright.suites.validate import build_suite, catalogue_of

#: Without one of these, the agent is asked something else.
_GIVEN = (
    "turns",
    "params",
    "history",
    "now",
    "simulate",
    "snapshot",
    "stubs",
    "data",
    "faults",
    "approvals",
)
_BUILT_IN = {check.name for check in built_in_checks()}
_NOT_LABELS = ("id", "input", "expect", "without", *_GIVEN)


class Written(NamedTuple):
    text: str
    #: Those that the text holds.
    cases: list[Case]
    #: Each way in which a case would test something else there. Its path leads into the suite.
    lost: list[Problem]
    #: What was left out that tests nothing, and what the user should know of the format.
    notes: list[str]


def written_as(format: str, suite: Suite, cases: list[Case], path: Path) -> Written:
    """Return the text that `path` would get for these cases, and its losses. Write nothing."""
    module = module_of(format)
    if path.suffix.lower() not in module.SUFFIXES:
        message = f"the name of a file for {format} ends in {' or '.join(module.SUFFIXES)}"
        raise CasewrightError(Problem(message, file=str(path)))
    registry = catalogue_of(suite)
    outgoing = [_outgoing_of(suite, case, registry) for case in cases]

    def round_trip(chosen: list[ExportedCase]) -> tuple[str, Suite, dict[str, ExportedCase]]:
        settings = _with_approval(suite).replace(data={})
        text = module.write(settings, list(map(_portable, chosen)), path)
        back = _read_back(format, text, path)
        return text, back, {case.id: _outgoing_of(back, case, registry) for case in back.cases}

    text, back, returned = round_trip(outgoing)
    # A case that keeps none of its checks would pass there whatever the agent did.
    checked = [e for e in outgoing if (r := returned.get(e.case.id)) and shares_checks(e, r)]
    if len(checked) < len(returned):
        text, back, returned = round_trip(checked) if checked else ("", back, {})
    places = {case.id: index for index, case in enumerate(suite.cases)}
    lost = [
        (Problem(message, path=at, code="lost"), each.case.id)
        for each in outgoing
        for at, message in _losses(format, each, returned.get(each.case.id), places[each.case.id])
    ]
    kept = [case for case in cases if case.id in returned]
    notes = [*_left_out(format, suite, kept, back), *_not_critical(format, suite, kept, registry)]
    notes += module.remarks(text) if hasattr(module, "remarks") else ()
    return Written(text, kept, with_cases(lost, "in {}"), notes)


def _outgoing_of(suite: Suite, case: Case, registry: CheckRegistry) -> ExportedCase:
    scopes = [(None, suite.expectations(case)), *enumerate(turn.expect for turn in case.turns)]
    found = [
        Expectation(bound.check.name, _given_options(bound), turn)
        for turn, expect in scopes
        for bound in registry.bind(expect)
    ]
    return ExportedCase(suite.with_shared_stubs(case).replace(data=suite.data_of(case)), found)


def _portable(outgoing: ExportedCase) -> ExportedCase:
    """Drop the checks that hold a fingerprint, which another tool would take for plain text.

    A case that must not run live says so, since it may come back with no snapshot and no source.
    """
    case = outgoing.case
    is_from_a_trace = case.source and case.source.kind == "trace"
    if not case.live and (case.snapshot or case.stubs or is_from_a_trace):
        case = case.replace(needs_snapshot=True)
    if case.data:  # Its files stay behind.
        case = case.replace(data={}, live=False, needs_snapshot=True)
    kept = [each for each in outgoing.expectations if not has_fingerprint(each.options)]
    return ExportedCase(case, kept)


def _given_options(bound: BoundCheck) -> dict[str, Any]:
    """Return the options that are not at their default, as plain data."""
    check, options = bound.check, bound.options
    if check.name == "dimensions":
        shared = options["min"], options["average"]
        value = {}
        for name, own in options["value"].items():
            least, average = (own.min, own.average) if own.min or own.average else shared
            least = least or (None if average else float(DEFAULT_THRESHOLD))
            value[name] = {"description": own.description, "min": least, "average": average}
        return {"value": value}
    if check.name not in _BUILT_IN:
        return {}  # The user's own, whose options need not be JSON. No format holds it.
    fields = check.options.model_fields
    return {
        key: _as_data(option)
        for key, option in options.items()
        if (field := fields[f"option_{key}"]).is_required() or option != field.default
    }


def _as_data(option: Any) -> Any:
    if isinstance(option, list):
        return list(map(_as_data, option))
    return option.to_data() if isinstance(option, Model) else option


def _with_approval(suite: Suite) -> Suite:
    if not suite.approval:
        return suite
    stamp = suite.approval.model_dump(include={"hash", "approved_by", "approved_at"})
    return suite.replace(metadata=suite.metadata | {"exported_from": stamp})


def _read_back(format: str, text: str, path: Path) -> Suite:
    options = ImportOptions(format=format)
    try:
        if path.suffix.lower() == ".csv":
            file = translate_sheet(normalise_newlines(text), path, options)
        else:
            file = translate(parse_document(text, path), options) if text else None
        data = file.suite_data() if file else {}
        return build_suite({"name": path.stem} | data, None, SnapshotFolder(path.parent))
    except CasewrightError as error:
        raise CasewrightError(
            Problem(f"this suite cannot be written for {format}: {p.message}", path=p.path)
            for p in error.problems
        ) from None


def _losses(
    format: str, sent: ExportedCase, returned: ExportedCase | None, index: int
) -> list[tuple[DataPath, str]]:
    case = sent.case
    at: DataPath = ("cases", index)
    if returned is None:
        return [(at, f"left out, as {format} {_why_left_out(format, sent)}")]
    given, back = case.stimulus(), returned.case.stimulus()
    losses = [
        ((*at, key) if getattr(case, key) else at, f"{format} cannot hold `{key}` as it is here")
        for key in _GIVEN
        if canonical(given.get(key)) != canonical(back.get(key))
    ]
    for name, _, turn in missing_checks(sent, returned):
        owner = at if name in case.expect else ()
        if turn is not None:
            owner = (*at, "turns", turn)
        losses.append(((*owner, "expect", name), f"{format} cannot check `{name}` as it is here"))
    return losses or [
        (at, f"to hold its checks, {format} would also check `{gained.name}`")
        for gained in missing_checks(returned, sent)
    ]


def _why_left_out(format: str, sent: ExportedCase) -> str:
    if not sent.runs:
        return "would run a case that is disabled or rejected"
    if sent.case.simulate:
        return "cannot hold such a simulated user"
    if not (sent.only_input or module_of(format).HOLDS_TURNS):
        return "has no conversations"
    names = list(dict.fromkeys(f"`{each.name}`" for each in sent.expectations))
    if not names:
        return "needs a check"
    checks = f"has none of its checks ({some(names)}) as they are here"
    is_text = all(isinstance(turn.input, str) for turn in sent.case.script)
    return checks if is_text or not module_of(format).HOLDS_TURNS else "cannot hold such an input"


def _left_out(format: str, suite: Suite, kept: list[Case], back: Suite) -> Iterator[str]:
    returned, settings = {case.id: case for case in back.cases}, back.settings()
    if lacking := [
        key
        for key, value in suite.settings().items()
        if key not in ("expect", "approval", "stubs", "data")
        and not _holds(settings.get(key), value)
    ]:
        yield f"{format} has no place for the suite's {', '.join(lacking)}"
    labels = Counter[str]()
    for case in kept:
        data = returned[case.id].to_data()
        for key, value in case.to_data().items():
            if key not in _NOT_LABELS and not _holds(data.get(key), value):
                labels[key] += 1
        if any(turn.recorded for turn in case.turns):
            labels["turns' recorded"] += 1
    if labels:
        named = ", ".join(f"{key} ({count(times, 'case')})" for key, times in labels.items())
        yield f"{format} has no place for {named}"


def _not_critical(
    format: str, suite: Suite, kept: list[Case], registry: CheckRegistry
) -> list[str]:
    ids = [
        case.id
        for case in kept
        if any(
            bound.critical and not bound.check.always_critical
            for expect in (suite.expectations(case), *(turn.expect for turn in case.turns))
            for bound in registry.bind(expect)
        )
    ]
    message = f"{format} has no place for `critical`, so it is an ordinary check in {some(ids)}"
    return [message] if ids else []


def _holds(returned: Any, sent: Any) -> bool:
    if isinstance(returned, dict) and isinstance(sent, dict):
        return sent.items() <= returned.items()
    return bool(returned == sent)
