"""Finding the user's code from a reference such as `package.module:function`."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from casewright.errors import CasewrightError, suggest

#: The user's modules that this process has set out to import.
user_modules: set[str] = set()


def split_reference(reference: str) -> tuple[str, str]:
    """Split a reference into a module or file and a name, at the last colon."""
    module, _, name = reference.rpartition(":")
    is_module = module.endswith(".py") or all(module.split("."))
    if not (is_module and all(part.isidentifier() for part in name.split("."))):
        hint = "write module:function or path/to/file.py:function"
        if reference.startswith(("http://", "https://")):
            hint = "write {url: ...} for an HTTP agent"
        raise CasewrightError(f"{reference!r} does not name a function", hint)
    return module, name


def load_callable(reference: str, folders: Sequence[str]) -> Callable[..., Any]:
    module, name = split_reference(reference)
    found: Any = load_module(module, folders)
    for part in name.split("."):
        if not hasattr(found, part):
            hint = suggest(part, (n for n in dir(found) if not n.startswith("_")))
            raise CasewrightError(f"{module} has no {name!r}", hint)
        found = getattr(found, part)
    if not callable(found):
        raise CasewrightError(f"{reference} is a {type(found).__name__}, which cannot be called")
    return found  # type: ignore[no-any-return]


def load_module(name: str, folders: Sequence[str]) -> ModuleType:
    """Import a module, or a file ending in `.py`, looking in `folders` first."""
    if name.endswith(".py"):
        paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
        if (path := next(filter(os.path.isfile, paths), None)) is None:
            raise CasewrightError(f"there is no file {name}", _looked_in(folders))
        folders = [os.path.dirname(path), *folders]
        name = os.path.basename(path).removesuffix(".py")
    sys.path[:] = dict.fromkeys([*folders, *sys.path])
    importlib.invalidate_caches()
    user_modules.add(name)
    _forget_namesake(name.partition(".")[0], folders)
    try:
        return importlib.import_module(name)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Even `sys.exit(0)`: it must not end the command with a pass.
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            files = (f[:-3] for d in folders for f in os.listdir(d) if f.endswith(".py"))
            hint = suggest(name, files) or _looked_in(folders)
            raise CasewrightError(f"there is no module {name!r}", hint) from None
        raise CasewrightError(f"importing {name} raised {_describe(error)}") from error


def _forget_namesake(name: str, folders: Sequence[str]) -> None:
    """Unload a module of this name from elsewhere: two projects may each have an `agent.py`."""
    if name in sys.modules and name not in sys.stdlib_module_names:
        spec = PathFinder.find_spec(name, list(folders))
        loaded = getattr(sys.modules[name], "__file__", None)
        wanted = spec and spec.origin
        if wanted and loaded and os.path.realpath(wanted) != os.path.realpath(loaded):
            for module in [m for m in sys.modules if m.partition(".")[0] == name]:
                del sys.modules[module]


def _looked_in(folders: Sequence[str]) -> str:
    return "looked in " + " and ".join(folders)


def _describe(error: BaseException) -> str:
    import traceback

    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        return text
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{text} ({frame.filename}, line {frame.lineno})"
