"""The folder that holds one trial's copies.

Removing a folder can wait for the disk, for longer than a copy takes. So a trial's folder is only
emptied, and a later trial takes it over under a new name.
"""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path


def take_folder(folder: Path) -> None:
    """Make `folder`, which may already hold empty folders."""
    with suppress(OSError):
        for spare in _spares(folder).iterdir():
            with suppress(OSError):  # Another trial was quicker.
                spare.rename(folder)
                return
    folder.mkdir()


def give_up_folder(folder: Path) -> None:
    """Remove all that the trial had in `folder`, and the folder's name."""
    try:
        _spares(folder).mkdir(exist_ok=True)
        # First, so that nothing which knows the old name can add to it.
        folder = folder.rename(folder.with_name(f"{folder.name}-ended"))
        for own in folder.iterdir():
            if own.is_symlink() or not own.name.isdecimal():
                raise OSError("the trial put this here")
            for path in own.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        folder.rename(_spares(folder) / folder.name)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)


def _spares(folder: Path) -> Path:
    return folder.parent.with_name("spare")
