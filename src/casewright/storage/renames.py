"""The earlier names of suites and cases, stored beside the history that still uses them."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from casewright.core import Model
from casewright.files import json_text
from casewright.files.atomic import locked, write_text
from casewright.files.documents import read_document, require_format


class CaseMove(Model):
    from_suite: str
    to_suite: str
    #: Each case's id before the move, and after it.
    ids: dict[str, str]
    #: The newest run at the time. Later runs know the cases by their new names.
    last_run: int

    @cached_property
    def earlier_ids(self) -> dict[str, str]:
        return {new: old for old, new in self.ids.items()}


class Renames(Model):
    format: Literal[1] = 1
    #: Oldest first, with every suite under the name that it has now.
    moves: list[CaseMove] = Field(default_factory=list)
    former_names: dict[str, list[str]] = Field(default_factory=dict)


def read_renames(history: Path) -> Renames:
    if not _file(history).exists():
        return Renames()
    document = read_document(_file(history))
    require_format(document, 1)
    return document.parse_as(Renames)


def record_move(history: Path, move: CaseMove) -> None:
    with locked(_file(history)):
        renames = read_renames(history)
        # A recovery may record a move again. After a move back, an equal one is new.
        pair = {move.from_suite, move.to_suite}
        between = [each for each in renames.moves if {each.from_suite, each.to_suite} == pair]
        if between[-1:] != [move]:
            _write(history, renames.replace(moves=[*renames.moves, move]))


def record_rename(history: Path, old: str, new: str) -> None:
    def now(name: str) -> str:
        return new if name == old else name

    with locked(_file(history)):
        renames = read_renames(history)
        moves = [
            move.replace(from_suite=now(move.from_suite), to_suite=now(move.to_suite))
            for move in renames.moves
        ]
        former = dict(renames.former_names)
        names = dict.fromkeys((*former.get(new, ()), *former.pop(old, ()), old))
        former[new] = [name for name in names if name != new]
        _write(history, Renames(moves=moves, former_names=former))


def _file(history: Path) -> Path:
    return history.with_suffix(".renames.json")


def _write(history: Path, renames: Renames) -> None:
    write_text(_file(history), json_text.dump(renames.model_dump(mode="json")))
