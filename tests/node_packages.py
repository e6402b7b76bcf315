"""Node and the packages in `tests/node`. A script kept in that folder can import them."""

import shutil
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parent / "node"


def node_folder():
    """Return `tests/node`, or skip the test if Node or its packages are not installed."""
    if shutil.which("node") is None:
        pytest.skip("needs node on the PATH")
    if not (FOLDER / "node_modules" / "ai").is_dir():
        pytest.skip("needs `npm install` in tests/node")
    return FOLDER
