"""A request as a page's function sees it, and the answers that such a function gives.

A `GET` gets HTML. A `POST` comes from studio.js and gets JSON: where to go next, or the problems
to show beside the fields. So a form that is refused stays on the screen as it was typed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from jinja2 import Environment
from starlette.datastructures import ImmutableMultiDict
from starlette.responses import HTMLResponse, JSONResponse, Response

from casewright.core import Case, Suite
from casewright.errors import CasewrightError, Problem
from casewright.reports.text import one_line
from casewright.studio.case_index import CaseIndex
from casewright.studio.forms.fields import Tree, text_in, tree_of
from casewright.studio.state import Studio
from casewright.studio.wording import name_of
from casewright.suites.workspace import FoundSuite

T = TypeVar("T")
Handler = Callable[["PageRequest"], Response]
_PAGE_SIZE = 50


class NotFound(CasewrightError):
    """The address names something that is not there."""


class BrokenSuite(CasewrightError):
    """The address names a suite whose file has problems."""


class Router:
    """The addresses of one module of pages."""

    def __init__(self) -> None:
        self.routes: list[tuple[str, str, Handler]] = []

    def page(self, path: str) -> Callable[[Handler], Handler]:
        """Register the handler of a `GET`, which must change nothing."""
        return self._route("GET", path)

    def action(self, path: str) -> Callable[[Handler], Handler]:
        """Register the handler of a `POST`."""
        return self._route("POST", path)

    def _route(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.routes.append((method, path, handler))
            return handler

        return register


class Page(NamedTuple, Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    start: int
    total: int


@dataclass
class PageRequest:
    studio: Studio
    pages: Environment
    prefix: str
    path: str
    query: ImmutableMultiDict[str, str]
    form: ImmutableMultiDict[str, str] = field(default_factory=ImmutableMultiDict)
    #: Only for a file that is being uploaded.
    body: bytes = b""
    #: The suite of the page that is being rendered.
    shown: FoundSuite | None = None

    def get(self, name: str) -> str:
        return self.form.get(name) or self.query.get(name) or ""

    def text(self, name: str) -> str:
        """Return what was typed in a field, with Unix line ends and no space around it."""
        return text_in(self.get(name)).strip()

    def all(self, name: str) -> list[str]:
        return self.form.getlist(name) or self.query.getlist(name)

    def number(self, name: str, default: int | None = None) -> int:
        text = self.text(name)
        if text.isascii() and text.isdecimal() and len(text) < 16:
            return int(text)
        if default is None or text:
            raise CasewrightError(Problem("expected a whole number", path=(name,)))
        return default

    @cached_property
    def tree(self) -> Tree:
        return tree_of(self.form.multi_items())

    def paginate(self, items: Sequence[T], size: int = _PAGE_SIZE) -> Page[T]:
        number = max(1, min(self.number("page", 1), math.ceil(len(items) / size)))
        start = (number - 1) * size
        return Page(items[start : start + size], number, start, len(items))

    @cached_property
    def suites(self) -> list[FoundSuite]:
        return self.studio.workspace.suites()

    def lookup(self, key: str) -> FoundSuite | None:
        """Return the suite with this key. The browser gives only keys, so reaches no other file."""
        return next((found for found in self.suites if found.key == key), None)

    def find(self, key: str) -> FoundSuite:
        if (found := self.lookup(key)) is None:
            raise NotFound("the project has no such suite", "it may have been moved or deleted")
        return found

    def find_editable(self, key: str) -> FoundSuite:
        if (found := self.find(key)).read_only:
            raise CasewrightError(f"{found.name} cannot be edited here. {found.read_only}")
        return found

    def named(self, name: str) -> FoundSuite | None:
        """Return the suite that a run is of. A draft comes before an export of it."""
        having = [found for found in self.suites if found.suite and found.name == name]
        return min(having, key=lambda found: bool(found.read_only), default=None)

    @cached_property
    def found(self) -> FoundSuite:
        return self.find(self.get("suite"))

    @property
    def readable(self) -> FoundSuite:
        if self.found.suite is None:
            raise BrokenSuite(self.found.problems)
        return self.found

    @property
    def suite(self) -> Suite:
        assert self.readable.suite is not None
        return self.readable.suite

    @property
    def draft(self) -> FoundSuite:
        """The suite, for an action that edits it."""
        if self.readable.read_only:
            raise CasewrightError(f"this suite cannot be edited here. {self.found.read_only}")
        return self.found

    @property
    def index(self) -> CaseIndex:
        return self.studio.index(self.readable)

    @property
    def case(self) -> Case:
        if (row := self.index.by_id.get(self.get("id"))) is None:
            raise NotFound("the suite has no such case", "it may have been moved or deleted")
        return row.case

    def case_names(self, found: FoundSuite | None) -> Callable[[str], str]:
        """Return a function from a case's id to its name. A case that is gone goes by its id."""
        rows = self.studio.index(found).by_id if found else {}
        return lambda id: name_of(rows[id].case) if id in rows else id

    def case_name(self, id: str) -> str | None:
        """Return the name of a case of the suite that the request is about, if it has that id."""
        found = self.shown or self.lookup(self.get("suite"))
        row = self.studio.index(found).by_id.get(id) if found and found.suite else None
        return one_line(name_of(row.case), 60) if row else None

    def url(self, path: str, /, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self.prefix}/{path}" + (f"?{urlencode(given, True, '/')}" if given else "")

    def here(self, path: str, /, **query: Any) -> str:
        """Return an address within the same suite."""
        return self.url(path, suite=self.found.key, **query)

    def again(self, **changes: Any) -> str:
        """Return this address, with other values."""
        return self.url(self.path, **{name: self.all(name) for name in self.query} | changes)

    def render(self, template: str, /, **values: Any) -> str:
        """Render a template. Its `found` is by default the suite that the address names."""
        found = self.shown = values.setdefault("found", self.lookup(self.get("suite")))
        here = partial(self.url, suite=found and found.key)
        helpers = {"request": self, "url": self.url, "here": here, "studio": self.studio, "tab": ""}
        return self.pages.get_template(template).render(helpers | values)

    def html(self, template: str, status: int = 200, /, **values: Any) -> Response:
        # A trace may hold half of a surrogate pair.
        return HTMLResponse(self.render(template, **values).encode(errors="replace"), status)


def done(
    said: str = "", *, go: str = "", notes: Sequence[str] = (), undo: str = "", refresh: str = ""
) -> Response:
    """Answer a `POST`: show `said`, then `go` there, or reload `refresh` or the page."""
    return JSONResponse(
        {"said": said, "notes": list(notes), "go": go, "undo": undo, "refresh": refresh}
    )


def is_stale(error: CasewrightError) -> bool:
    return any(problem.code == "stale" for problem in error.problems)
