"""The projects that `init` and `demo` lay out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import write_once
from casewright.files.text import PathLike
from casewright.files.yaml_writer import block_lines
from casewright.suites.project_settings import starting_settings
from casewright.suites.schema import suite_schema


def create_starter(folder: PathLike = ".") -> list[Path]:
    """Write a suite that runs, its agent, and the schema for editors. Nothing is overwritten."""
    texts = dict(_texts("starter")) | {"suite.schema.json": json_text.dump(suite_schema())}
    if settings := starting_settings("starter_agent:run", Path(folder)):
        settings["expect"] = {"no_error": True} | settings.get("expect", {})
        lines = "\n".join(block_lines(settings, 0))
        texts["suite.yaml"] = re.sub("(?m)^expect:.*", lambda _: lines, texts["suite.yaml"])
    return _write_all(texts, Path(folder))


def create_demo(folder: PathLike) -> list[Path]:
    """Write the demo's agent and its inputs into a folder that is new or empty."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        hint = "remove it, or name another: casewright demo DIR"
        raise CasewrightError(Problem("this already exists", hint, str(path)))
    return _write_all(dict(_texts("demo")), path)


def _texts(template: str) -> Iterator[tuple[str, str]]:
    root = Path(__file__).parent / "templates" / template
    for path in root.rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            yield path.relative_to(root).as_posix(), path.read_text(encoding="utf-8")


def _write_all(texts: dict[str, str], folder: Path) -> list[Path]:
    paths = [folder / name for name in sorted(texts)]
    if taken := [path for path in paths if path.exists()]:
        raise CasewrightError(Problem("this already exists", file=str(path)) for path in taken)
    for name, text in texts.items():
        write_once(folder / name, text)
    return paths
