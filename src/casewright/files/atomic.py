"""Writes that a reader sees whole or not at all, and locks between processes."""

from __future__ import annotations

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from casewright.errors import CasewrightError, Problem
from casewright.files.private import keep_folder_private

_LOCK_WAIT_S = 120
#: What a file system without hard links answers: FAT, and some shared and network folders.
_NO_LINKS = {errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


def os_problem(action: str, path: Path | str, error: OSError) -> CasewrightError:
    """Turn a system error into one of ours that names the file."""
    return CasewrightError(Problem(f"cannot {action}: {error.strerror or error}", file=str(path)))


@contextmanager
def os_errors(action: str, path: Path) -> Iterator[None]:
    """Raise an `OSError` in the block as its `os_problem`."""
    try:
        yield
    except OSError as error:
        raise os_problem(action, path, error) from None


def _short_name(path: Path) -> str:
    """Shorten a file's name so that more can be added. The limit of 255 is in bytes."""
    name = path.name[:200]
    while len(os.fsencode(name)) > 200:
        name = name[:-1]
    return name


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".{_short_name(path)}.{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
    except OSError as error:
        raise os_problem("write", path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _open_synced(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block ends without an error."""
    require_writable(path)
    if path.is_symlink():
        path = path.resolve()
    with _temporary_beside(path) as temporary:
        # A private file's new text is never open to others, even in what a kill leaves behind.
        with _open_synced(
            temporary, path.stat().st_mode & 0o777 if path.exists() else 0o666
        ) as file:
            yield file
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_once(path: Path, text: str, mode: int = 0o666) -> bool:
    """Create `path`, unless it exists. Of any number of racing writers, one gets True."""
    with _temporary_beside(path) as temporary:
        with _open_synced(temporary, mode) as file:
            file.write(text.encode())
        try:
            os.link(temporary, path)
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            with _hold_lock(path.with_name(".casewright.lock"), path):
                if path.exists():
                    return False
                temporary.replace(path)
    return True


def require_writable(path: Path) -> None:
    """Refuse a destination that cannot work, before the work that would fill it."""
    with os_errors("write", path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # `exists` passes over a loop of links.
        real = Path(os.path.realpath(path))
        folder = next((parent for parent in real.parents if parent.exists()), real)
        if path.exists() and not path.is_file():
            reason = "it is a folder" if path.is_dir() else "it is not a regular file"
        elif path.suffix == ".py" and path.exists():
            reason = "it is Python source; save this elsewhere"
        elif not folder.is_dir():
            reason = f"{folder.name} is not a folder"
        elif not os.access(folder, os.W_OK):
            reason = "its folder is read-only"
        elif path.exists() and not os.access(path, os.W_OK):
            reason = "it is read-only"
        else:
            return
    raise CasewrightError(Problem(f"cannot write: {reason}", file=str(path)))


def local_folder(parent: Path | None = None) -> Path:
    """Return `.casewright/` in `parent`. It is made on first use, private and hidden from git.

    With no `parent` it is the project's: `CASEWRIGHT_HOME`, else in the working directory. In a
    folder that the user had made, only our own entries are private.
    """
    home = os.environ.get("CASEWRIGHT_HOME") if parent is None else None
    folder = Path(home) if home else (parent or Path()) / ".casewright"
    if not folder.exists():
        write_once(folder / ".gitignore", "*\n")
    elif folder.name == ".casewright" and not (folder / ".gitignore").exists():
        # The process that made the folder got no further. Any other folder is the user's own.
        with suppress(CasewrightError):
            write_once(folder / ".gitignore", "*\n")
    if parent is None:  # Any other holds locks, which several users may have to take.
        keep_folder_private(folder)
    return folder


def local_subfolder(name: str) -> Path:
    """Return a private folder in `local_folder()`."""
    folder = local_folder() / name
    with suppress(OSError):  # The first write says what is wrong.
        folder.mkdir(mode=0o700)
        (folder / ".gitignore").write_bytes(b"*\n")
    return folder


def temporaries_of(path: Path) -> list[Path]:
    """Return the temporary files of a write to `path` that is under way or was killed."""
    return list(_temporaries([path]))


def _temporaries(paths: Iterable[Path]) -> Iterator[Path]:
    # Each folder is listed once, since an edit may replace thousands of snapshots in one.
    names: defaultdict[Path, set[str]] = defaultdict(set)
    for path in paths:
        real = Path(os.path.realpath(path))
        names[real.parent].add(_short_name(real))
    for folder, wanted in names.items():
        for file in list(folder.glob(f".*.{'?' * 12}.tmp")):
            if file.name[1:].removesuffix(".tmp")[:-13] in wanted:
                yield file


def touch_temporary(path: Path) -> None:
    """Create an empty file that `temporaries_of(path)` finds."""
    real = Path(os.path.realpath(path))
    with os_errors("write", path):
        real.parent.mkdir(parents=True, exist_ok=True)
        real.with_name(f".{_short_name(real)}.{'0' * 12}.tmp").touch()


def remove_temporaries(*paths: Path) -> None:
    """Delete the `temporaries_of` each path. The caller holds their locks."""
    with suppress(OSError):
        for file in _temporaries(paths):
            with suppress(OSError):
                file.unlink()


def sidecar_path(path: Path, suffix: str) -> Path:
    """Return the path of a file of ours about `path`, in the folder of its lock."""
    path = Path(os.path.realpath(path))
    return path.parent / ".casewright" / f"{_short_name(path)}.{suffix}"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock on `path`. The system frees it if the holder dies."""
    # Beside the real file, so that every route to it leads to the same lock.
    path = Path(os.path.realpath(path))
    with _hold_lock(local_folder(path.parent) / f"{_short_name(path)}.lock", path):
        yield


@contextmanager
def _hold_lock(lock_file: Path, path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock_file).acquire(timeout=_LOCK_WAIT_S, poll_interval=0.01)
    except Timeout:
        message = f"another process has been editing this for {_LOCK_WAIT_S} s"
        raise CasewrightError(Problem(message, file=str(path))) from None
    except OSError as error:
        raise os_problem("lock", path, error) from None
    with held:
        yield
