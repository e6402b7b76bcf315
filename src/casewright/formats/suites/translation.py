"""Translating another tool's file into a suite, and listing what could not be carried over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from casewright.core.origin_file import Foreign
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.documents import Document, cases_file, in_file_order, read_document
from casewright.files.json_text import as_text
from casewright.files.matching import same
from casewright.formats.suites.drafting import (
    Checks,
    NewCase,
    NewFields,
    anchor_pattern,
    escape_literal,
)
from casewright.formats.suites.nodes import Node
from casewright.formats.tables.drafts import give_ids
from casewright.formats.tables.options import ImportOptions

#: Imports a module, if one is named, and gives the names of the user's checks that are known.
OwnChecks = Callable[[str | None], Collection[str]]
_LONGEST_ID = 200


def no_own_checks(module: str | None) -> Collection[str]:
    return ()


class Translation(NewFields):
    def __init__(
        self,
        data: Any,
        document: Document | None = None,
        options: ImportOptions | None = None,
        own_checks: OwnChecks = no_own_checks,
    ) -> None:
        super().__init__()
        self.root = Node(data, [], document)
        self.options, self.own_checks = options or ImportOptions(), own_checks
        self.format = ""
        self.fields = {"name": document.path.stem} if document else {}
        #: Checks that the file gives once for all its cases. Each case holds them too.
        self.shared = Checks()
        self.cases: list[NewCase] = []
        #: Cases whose names need not be unique.
        self._named: list[tuple[NewCase, Node]] = []

    @property
    def top(self) -> dict[str, Any]:
        return self.root.value if isinstance(self.root.value, dict) else {}

    @cached_property
    def listed(self) -> Node:
        """The file itself if it is a list; else its `cases`, which may be in another file."""
        if not self.top:
            return self.root
        node, document = self.root["cases"], self.root.document
        if not (document and isinstance(node.value, str)):
            return node
        cases = read_document(cases_file(document, node.value))
        return Node(cases.data, node.faults, cases)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        items = self.listed.value if isinstance(self.listed.value, list | tuple) else ()
        return [item for item in items if isinstance(item, dict)]

    @cached_property
    def keys(self) -> set[str]:
        """Every key that a listed case has, as the user's `--map` would have it."""
        found = {key for record in self.records for key in record} - {*self.options.ignore}
        return {self.options.map.get(key, key) for key in found}

    def rows(self) -> list[Node]:
        """Return the listed cases, with `--map` and `--ignore-column` applied."""
        names, ignored = self.options.map, self.options.ignore
        if unused := {*names, *ignored}.difference(*self.records):
            self.root.fail(f"the file has no column {some(sorted(map(repr, unused)))}")
        return [
            row.holding({names.get(k, k): v for k, v in row.map().items() if k not in ignored})
            for row in self.listed.items()
        ]

    def case(self, node: Node, *, id: Node | None = None, name: Node | None = None) -> NewCase:
        """Add a case. A `name` becomes its id only if no other case has the same."""
        self.cases.append(case := NewCase(node, self.format))
        if id is not None:
            case.set("id", id, id.text())
        if name is not None and name.text().strip():
            self._named.append((case, name))
        return case

    def block_strays(self, binding: Collection[str], known: Collection[str] = ()) -> None:
        """Keep every case from passing if a top-level key resembles one of `binding`."""
        for key, node in self.root.others(known) if self.top else ():
            if node.value and get_close_matches(key[:60], binding, n=1, cutoff=0.8):
                for case in self.cases:
                    case.unmapped(node, key, f"{self.format} has no such key at the top of a file")

    def judge_with(self, model: Node) -> None:
        if not (name := model.text()):
            return
        if "judge" not in self.fields:
            self.set("judge", model)
        elif self.fields["judge"] != name:
            self.note(model, "a suite has one judge here, which is the first that it names")

    def add_reference(self, case: NewCase, node: Node, answers: list[Any]) -> None:
        """Expect any one of these answers, compared as `--reference` says."""
        if not (texts := [as_text(a) for a in answers if a is not None and as_text(a).strip()]):
            return
        check = self.options.reference
        if check is None:
            others = Advice("`suite import {}` has other readings", reference=...)
            case.note(node, f"a judge compares this with the reply, as `answer`; {others}")
        if check == "contains":
            case.add(check, node, value=texts, mode="any" if texts[1:] else None)
        elif check == "equals" and texts[1:]:
            either = "|".join(escape_literal(text.strip()) for text in texts)
            case.add("matches", node, value=anchor_pattern(rf"\s*(?:{either})\s*"))
        else:
            case.add(check or "answer", node, value=texts if texts[1:] else texts[0])

    def finish(self) -> None:
        """Give the cases their ids, or raise every mistake that the reader found."""
        if faults := list(dict.fromkeys(self.root.faults)):
            raise CasewrightError(in_file_order(faults))
        uses = Counter(name.text().strip() for _, name in self._named)
        for case, name in self._named:
            fits = uses[name.text().strip()] == 1 and len(name.text()) <= _LONGEST_ID
            case.set("id" if fits else "title", name, name.text())
        give_ids(self.case_data)

    @cached_property
    def case_data(self) -> list[dict[str, Any]]:
        """Each case, with the shared checks among its own."""
        return [case.data() for case in self.cases]

    def suite_data(self) -> dict[str, Any]:
        shared = self.shared_checks()
        cases = [data | inherit_checks(shared, data.get("expect", {})) for data in self.case_data]
        return self.fields | {"expect": shared, "cases": cases}

    def shared_checks(self) -> dict[str, Any]:
        # Not `unmapped`, since a case's own would replace the suite's.
        return {name: given for name, given in self.shared.expect().items() if name != "unmapped"}

    def locate(self, problem: Problem) -> Problem:
        """Turn a problem with a path into `suite_data` into one with a position."""
        node = self.root
        match problem.path:
            case ("cases", int(index), *rest):
                node = self.cases[index].place_of(tuple(rest))
            case ("expect", *rest):
                node = self.shared.node_at(tuple(rest)) or node
            case (str(key), *_):
                node = self._places.get(key, node)
        code = "invalid" if problem.code == "unknown-key" else problem.code
        return node.problem(problem.message, problem.hint, code)

    def outcome(self) -> Foreign:
        pairs = [(case, data["id"]) for case, data in zip(self.cases, self.case_data, strict=True)]
        unmapped = [
            (node.problem(message, code="unmapped"), id)
            for case, id in pairs
            for node, message in case.not_carried_over()
        ]
        # One note stands for all the cases that it is true of, at the place of the first.
        first: dict[str, Node] = {}
        notes = [
            (first.setdefault(message, node).problem(message, code="note"), id)
            for case, id in pairs
            for node, message in case.notes
        ]
        general = (node.problem(message, code="note") for node, message in self.notes)
        return Foreign(
            self.format,
            in_file_order(with_cases(unmapped, "so {} cannot pass")),
            in_file_order(dict.fromkeys([*general, *with_cases(notes, "in {}")])),
        )


def inherit_checks(shared: dict[str, Any], expect: dict[str, Any]) -> dict[str, Any]:
    """Return the `expect` and `without` that give a case these checks, despite `shared`."""
    own = {k: v for k, v in expect.items() if not (k in shared and same(v, shared[k]))}
    return {"expect": own, "without": [name for name in shared if name not in expect]}


def with_cases(found: Iterable[tuple[Problem, str]], hint: str) -> list[Problem]:
    """Merge equal problems, with a hint that names the cases that have each."""
    ids: dict[Problem, dict[str, None]] = {}
    for problem, id in found:
        ids.setdefault(problem, {})[repr(id)] = None
    return [
        problem._replace(hint=hint.format(f"case{'s' if len(of) > 1 else ''} {some(list(of))}"))
        for problem, of in ids.items()
    ]
