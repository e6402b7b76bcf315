"""A masker that gives a case and its data one mapping, so that a look-alike still finds its row.

Data always gets look-alikes, which keep its keys and types. A masked copy takes its place in the
suite, and the file that was there is never changed.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Self

from casewright.copies.sources import ResolvedData, resolve_source
from casewright.core import Case, Stub, Suite
from casewright.core.environment.data import DataSource
from casewright.data_files.stored import is_staged, staged
from casewright.errors import CasewrightError, Problem
from casewright.privacy.case_mapping import KnownReplacer
from casewright.privacy.data.contents import Contents, contents_of
from casewright.privacy.findings import Finding
from casewright.privacy.lookalikes import Lookalikes
from casewright.privacy.mapping_store import MaskedValue, load_mappings
from casewright.privacy.masker import SHARED, PIIMasker
from casewright.privacy.masking_pass import MaskingPass
from casewright.privacy.origins import GivenValues
from casewright.runtime.intercept.arguments import leaves

#: The kinds of finding for bytes that masking replaces unread, and for data that it cannot read.
BINARY, UNSCANNED = "binary", "unscanned"

#: A key under which a value is taken for each kind that is not itself such a key.
_KEY_OF = {"name": "full_name", "sensitive_field": "national_id"}
_MOST_CACHED = 8
_IF_MADE_UP = "if it holds nothing personal, set `allow_pii: true` on it"


class _Haystack:
    """Tells whether a personal value appears in some JSON, however it is spaced or capitalised."""

    def __init__(self, value: Any) -> None:
        self._text = "\n".join(str(leaf) for _, leaf in leaves(value)).casefold()

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"[^\W_]+", self._text))

    @cached_property
    def _squashed(self) -> str:
        return re.sub(r"[^\w\n]", "", self._text)

    def has(self, value: str, kind: str) -> bool:
        words = re.findall(r"[^\W_]+", value.casefold())
        if kind == "name":
            return not self._words.isdisjoint(word for word in words if len(word) > 2)
        if kind == "date_of_birth":
            return not self._words.isdisjoint(word for word in words if len(word) > 3)
        return "".join(words)[-7 if kind == "phone" else 0 :] in self._squashed


class DataMasker(PIIMasker):
    """`mask_case` also masks data that is new, or that holds a value which the case is losing."""

    _suite: Suite | None = None
    #: Mask all of each case's own data.
    _is_thorough = False
    #: The values that were replaced in the suite's own data, in this masking of it.
    _in_shared: Sequence[MaskedValue] = ()
    #: The look-alikes that these values must get, and the values that must stay.
    _known: Sequence[MaskedValue] | None = None
    _exempt: Sequence[str] = ()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._recently_read: dict[str, tuple[Contents, _Haystack]] = {}

    @classmethod
    def like(cls, masker: PIIMasker) -> DataMasker:
        if isinstance(masker, DataMasker):
            return masker
        twin = cls()
        vars(twin).update(vars(masker))
        return twin

    def for_suite(self, suite: Suite) -> Self:
        masker = super().for_suite(suite)
        masker._suite = suite
        return masker

    def mask_case(self, case: Case) -> tuple[Case, list[Finding]]:
        data = self._data_of(case)
        names = [n for n, s in case.data.items() if self._is_thorough or is_staged(s)]
        takes_lookalikes = names or self._is_thorough or self.strategy in (None, "lookalike")
        if case.allow_pii or not (data and takes_lookalikes):
            return super().mask_case(case)
        return self.mask_case_with(case, [name for name in names if not data[name].allow_pii])

    def mask_case_with(
        self, case: Case, names: Collection[str], known: Iterable[MaskedValue] = ()
    ) -> tuple[Case, list[Finding]]:
        """Mask a case with the data of these `names`. `known` adds to its kept mapping."""
        values = self._mask_parts(case, "redact")[1].values
        data, masker = self._data_of(case), self._sparing(case, values)
        # The suite's own data has been masked already, if all is being masked.
        candidates = case.data if self._is_thorough else data
        names = [
            name
            for name, source in candidates.items()
            if name in names or (not source.allow_pii and self._holding(name, source, values))
        ]
        if not (names or values or self._in_shared):
            return case, []
        sources = {name: data[name] for name in names}
        rows = [self._contents(name, source).value for name, source in sources.items()]
        own = _Haystack([case.to_data(), case.snapshot and case.snapshot.load().to_data(), rows])
        shared = (value for value in self._in_shared if own.has(value.real, value.kind))
        masker._known = [v for v in (*known, *load_mappings([case])[case.id], *shared) if v.real]
        masked, findings, made = masker._mask_together(case, sources)
        self._keep_mapping(masked, made)
        return masked, findings

    def mask_shared_data(self, suite: Suite) -> tuple[Self, Case, list[Finding]]:
        """Mask the suite's own data.

        Return a masker for the rest of the suite, a case that has the new data and its
        look-alikes, and the findings.
        """
        masker, holder = copy.copy(self), Case(id="suite", lookalikes=suite.lookalikes)
        masker._is_thorough = True
        if not (sources := {n: s for n, s in suite.data.items() if not s.allow_pii}):
            return masker, holder, []
        masker._known = []
        holder, findings, masker._in_shared = masker._mask_together(holder, sources)
        masker._known = masker._in_shared
        return masker, holder, [finding._replace(case=None) for finding in findings]

    def scan_case(self, case: Case) -> list[Finding]:
        """Return what `mask_ids` and `mask_case` would replace, outside the data."""
        if not any(source.allow_pii for source in self._data_of(case).values()):
            return super().scan_case(case)
        values = self._mask_parts(case, "redact")[1].values
        return PIIMasker.scan_case(self._sparing(case, values), case)

    def scan_data(self, case: Case | None) -> list[Finding]:
        """Find the personal data in a case's own data, or with `None` in the suite's."""
        owner, id, findings = case or self._suite, case.id if case else None, []
        if owner is None or (case and case.allow_pii):
            return []
        for name, source in owner.data.items():
            if source.allow_pii:
                continue
            try:
                contents = self._contents(name, source)
            except CasewrightError:
                findings.append(Finding(id, ("data", name), UNSCANNED))
                continue
            masking = self._new_pass("redact", owner.lookalikes, self._shared_lookalikes)
            masking.run(partial(_walk_rows, name=name), contents.value)
            found = [*masking.found, *((path, BINARY) for path in contents.binary)]
            findings += (Finding(id, ("data", name, *p), kind) for p, kind in found)
        return findings

    def _mask_together(
        self, case: Case, sources: dict[str, DataSource]
    ) -> tuple[Case, list[Finding], list[MaskedValue]]:
        contents = {name: self._contents(name, source) for name, source in sources.items()}
        known = [{_KEY_OF.get(value.kind, value.kind): value.real} for value in self._known or ()]
        # As the suite's stubs are, these are given to the agent and stand outside the case.
        beside = [*((name, each.value) for name, each in contents.items()), ("known", known)]
        masker, first = copy.copy(self), len(self._shared)
        masker._shared = [
            *self._shared,
            *(Stub.model_construct(tool=n, result=v) for n, v in beside),
        ]
        (masked, stubs), masking = masker._mask_parts(case, "lookalike")
        findings = [Finding(case.id, p, kind) for p, kind in masking.found if p[0] != SHARED]
        data = dict(case.data)
        for position, (name, each) in enumerate(contents.items(), first):
            found = [(p[3:], kind) for p, kind in masking.found if p[:2] == (SHARED, position)]
            if found := found + [(path, BINARY) for path in each.binary]:
                findings += (Finding(case.id, ("data", name, *p), kind) for p, kind in found)
                write = partial(each.write, stubs[position].result)
                file_name = "masked" + self._resolved(name, sources[name]).path.suffix
                data[name] = staged(name, sources[name], file_name, write)
        if not findings:
            return case, [], []
        made = [MaskedValue(*each) for each in sorted(masking.stand_ins)]
        return masked.replace(data=data, lookalikes=sorted(masking.kept)), findings, made

    def _new_pass(
        self,
        strategy: str | None,
        kept: Iterable[str] = (),
        own: Iterable[str] = (),
        given: GivenValues | None = None,
    ) -> MaskingPass:
        own = [*own, *self._exempt]
        if self._known is None or strategy != "lookalike":
            return super()._new_pass(strategy, kept, own, given)
        # A look-alike whose real value is not known is left free, to be drawn for it again.
        lookalikes = Lookalikes(self._key(), [value.lookalike for value in self._known])
        replacer = KnownReplacer(lookalikes, list(self._known))
        return MaskingPass(self._detector, replacer, kept, own, given)

    def _sparing(self, case: Case, values: Collection[tuple[str, str]]) -> Self:
        """Return a masker that leaves those of `values` alone that are in made-up data."""
        masker = copy.copy(self)
        made_up = {name: s for name, s in self._data_of(case).items() if s.allow_pii}
        masker._exempt = [v for n, s in made_up.items() for v in self._holding(n, s, values)]
        return masker

    def _holding(
        self, name: str, source: DataSource, values: Collection[tuple[str, str]]
    ) -> list[str]:
        if not values:
            return []
        try:
            haystack = self._read(name, source)[1]
        except CasewrightError:  # An edit of a case does not wait for its data to be mended.
            return []
        return [
            value
            for value, kind in values
            if all(haystack.has(p, kind) for p in (value.split() if kind == "name" else [value]))
        ]

    def _data_of(self, case: Case) -> dict[str, DataSource]:
        return self._suite.data_of(case) if self._suite else case.data

    def _resolved(self, name: str, source: DataSource) -> ResolvedData:
        return resolve_source(name, source, self._suite.folder if self._suite else None)

    def _contents(self, name: str, source: DataSource) -> Contents:
        return self._read(name, source)[0]

    def _read(self, name: str, source: DataSource) -> tuple[Contents, _Haystack]:
        data = self._resolved(name, source)
        if data.hash not in (cache := self._recently_read):
            try:
                contents = contents_of(data, lambda text: bool(self._detector.find(text, False)))
            except CasewrightError as error:
                message = f"{data.path.name} cannot be searched for personal data: {error}"
                raise CasewrightError(Problem(message, _IF_MADE_UP, path=("data", name))) from None
            if len(cache) > _MOST_CACHED:
                del cache[next(iter(cache))]
            cache[data.hash] = contents, _Haystack(contents.value)
        return cache[data.hash]


def _walk_rows(masking: MaskingPass, rows: Any, name: str) -> Any:
    return masking.value(rows, (), None, name)
