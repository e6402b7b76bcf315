"""Turning an edit into new text for the files of a folder of cases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Any

from casewright.files.documents import Document, dump_document
from casewright.files.matching import id_of, same
from casewright.files.splicing import is_yaml, splice
from casewright.files.yaml_items import item_as_document
from casewright.storage.case_folder import RULES_FOLDER, CaseFolder, place_of
from casewright.storage.file_names import file_stem
from casewright.storage.rewrites import Rewrite

_STEP = 10
_INFINITY = Decimal("Infinity")
_FINEST = Decimal("0.000001")


def folder_rewrites(
    main: Document, folder: CaseFolder, data: dict[str, Any], written: Mapping[str, str]
) -> list[Rewrite]:
    """Return the rewrites that make a suite's file and its folder hold `data`."""
    settings = data | {"cases": main.data["cases"]}
    own, rules = _split_rules(main, folder, data.get("tools", {}))
    if own or ("tools" in main.data and "tools" in data):
        settings["tools"] = own
    else:
        settings.pop("tools", None)
    cases = case_rewrites(main, folder, data.get("cases", []), written)
    rewrites = [*cases, *rules, _edit_of(main, settings)]
    wanted = (r for r in rewrites if r.deletes or r.text != r.source.text)
    # A program that reads the files meanwhile misses no case.
    return sorted(wanted, key=lambda rewrite: (rewrite.deletes, not rewrite.creates))


def case_rewrites(
    main: Document, folder: CaseFolder, cases: Sequence[Any], written: Mapping[str, str]
) -> Iterator[Rewrite]:
    """Yield a rewrite of each case's file. `written` has the YAML of some new cases, by id."""
    present = {id_of(document.data): document for document in folder.cases}
    names = _file_names([id_of(case) for case in cases], present, _suffix_for(main))
    for case, name in zip(cases, names, strict=True):
        old, path = present.get(id_of(case)), folder.path / name
        if old and old.path == path:
            yield _edit_of(old, case)
        elif old:
            yield Rewrite.creation(path, splice(old, case), case)
        elif is_yaml(main) and (item := written.get(id_of(case))):
            yield Rewrite.creation(path, item_as_document(item, case), case)
        else:
            yield Rewrite.creation(path, dump_document(case, path), case)
    kept = set(names)
    yield from (Rewrite.deletion(old) for old in folder.cases if old.path.name not in kept)


def _edit_of(document: Document, data: Any) -> Rewrite:
    return Rewrite(document, document.path, splice(document, data), data)


def _suffix_for(main: Document) -> str:
    return ".yaml" if is_yaml(main) else ".json"


def _file_names(ids: list[str], present: Mapping[str, Document], suffix: str) -> list[str]:
    """Name each case's file, so that they sort in this order. One in its place keeps its name."""
    old = [present[id].path.name if id in present else None for id in ids]
    numbers = [place_of(name)[0] if name else _INFINITY for name in old]
    lowest_from = list(accumulate(reversed(numbers), min))[::-1]
    taken = {document.path.name.lower() for document in present.values()}
    names, last, number = [], (Decimal(0), ""), Decimal(0)
    for id, name, following in zip(ids, old, lowest_from, strict=True):
        if name and last < place_of(name):
            last = place_of(name)
            number = last[0] if last[0].is_finite() else number
        else:
            number = _number_between(number, following)
            ending = f"-{file_stem(id)}{present[id].path.suffix if name else suffix}"
            while (_spelt(number) + ending).lower() in taken:
                number += _FINEST
            name = _spelt(number) + ending
            # A file with no number stays at the end, after the new ones.
            last = place_of(name) if last[0].is_finite() else last
        names.append(name)
    return names


def _number_between(low: Decimal, high: Decimal) -> Decimal:
    """Return a round number above `low`, and below `high` if there is room."""
    rounded = (low // _STEP + 1) * _STEP
    for number in (rounded, (low + high) // 2 if high.is_finite() else low, (low + high) / 2):
        if low < number < high and number == number.quantize(_FINEST):
            return number
    return rounded


def _spelt(number: Decimal) -> str:
    whole, _, fraction = f"{number.normalize():f}".partition(".")
    return whole.zfill(4) + (f".{fraction}" if fraction else "")


def _split_rules(
    main: Document, folder: CaseFolder, tools: dict[str, Any]
) -> tuple[dict[str, Any], list[Rewrite]]:
    """Return the `tools` of the suite's file, and the rewrites of the files that hold the rest.

    A new rule gets a file, unless the edit also takes something out of that list in the suite.
    """
    before, own = main.data.get("tools", {}), dict(tools)
    if same(tools, folder.data_under(main.data).get("tools", {})):
        return before, []
    parts: dict[str, Any] = {}
    for key, value in tools.items():
        if not isinstance(value, list | dict):
            continue
        extra: dict[str, Any]
        held = before.get(key, type(value)())
        if isinstance(value, list):
            extra = {str(item): [item] for item in value if item not in held}
            is_intact = all(item in value for item in held)
        else:
            extra = {name: {name: item} for name, item in value.items() if name not in held}
            is_intact = all(same(item, value.get(name)) for name, item in held.items())
        if is_intact:
            parts |= {f"{key}.{file_stem(name)}": {key: part} for name, part in extra.items()}
            own[key] = held
            if key not in before:
                del own[key]
    present = {document.path.name: document for document in folder.rules}
    rewrites = []
    for stem, part in parts.items():
        path: Path = folder.path / RULES_FOLDER / f"{stem}{_suffix_for(main)}"
        old = present.pop(path.name, None)
        rewrites.append(
            _edit_of(old, part) if old else Rewrite.creation(path, dump_document(part, path), part)
        )
    return own, [*rewrites, *map(Rewrite.deletion, present.values())]
