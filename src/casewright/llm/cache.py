"""Replies kept on disk, under a hash of all that the model was sent."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from casewright.errors import CasewrightError
from casewright.files.atomic import local_subfolder, write_text

#: A later layout takes another folder, so no release ever reads one that it does not know.
_FOLDER = "replies-1"


class ReplyCache:
    """Stores replies, by default in `.casewright/`. If that fails, the model is asked again."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def get(self, key: str) -> str | None:
        with suppress(CasewrightError, OSError, UnicodeError):
            return self._path(key).read_bytes().decode()
        return None

    def put(self, key: str, reply: str) -> None:
        with suppress(CasewrightError, OSError):
            write_text(self._path(key), reply)

    def _path(self, key: str) -> Path:
        self._folder = self._folder or local_subfolder(_FOLDER).absolute()
        return self._folder / key[:2] / key[2:]
