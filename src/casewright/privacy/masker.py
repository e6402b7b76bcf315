"""The masker: what counts as personal data, and what takes its place."""

from __future__ import annotations

import copy
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from casewright.core import Case, MaskingRules, Snapshot, SnapshotRef, Stub, Suite, Trial
from casewright.core.labelled import LabelledRecord
from casewright.errors import CasewrightError, DataPath, suggest_or_list
from casewright.privacy.detection.detectors import detect, plain
from casewright.privacy.detection.keys import words_of
from casewright.privacy.detection.name_model import find_names, recogniser
from casewright.privacy.detection.numbers import digits_of
from casewright.privacy.detection.patterns import Patterns
from casewright.privacy.detection.people import find_full_names
from casewright.privacy.detection.phrases import Phrases, tokens_of
from casewright.privacy.expectations import mask_expect
from casewright.privacy.fields import mask_fields
from casewright.privacy.findings import Finding, TextSpan, merged
from casewright.privacy.ids import find_in_id, with_ids
from casewright.privacy.known import KnownValues
from casewright.privacy.known_lookalikes import with_known_lookalikes
from casewright.privacy.mapping_store import MappingWriter, MaskedValue
from casewright.privacy.mask_key import project_key
from casewright.privacy.masking_pass import MaskingPass, Replacer
from casewright.privacy.origins import GivenValues, own_contacts
from casewright.runtime.intercept.fingerprints import SUFFIX, has_fingerprint, with_real_values

if TYPE_CHECKING:
    from casewright.privacy.lookalikes import Lookalikes

TrialOrLabel = TypeVar("TrialOrLabel", Trial, LabelledRecord)

#: A case, its snapshot and the stubs that it has from its suite.
_Parts = tuple[Case, Snapshot | None, list[Stub]]

SHARED = "suite stubs"
_LONGEST_CACHED = 32
_LONGEST_RECENT = 10_000
_STRATEGIES = ("redact", "hash", "lookalike")
KINDS = (
    *("email", "phone", "credit_card", "us_ssn", "iban", "ipv4", "ipv6", "secret"),
    *("name", "address", "date_of_birth", "sensitive_field"),
)


class Detector:
    """Finds personal data in a text, by the built-in detectors and a suite's rules."""

    def __init__(self, rules: MaskingRules, *, names: bool = False, people: bool = True) -> None:
        self.keys = frozenset("".join(words_of(key)) for key in rules.keys)
        self.allowed = Phrases(
            dict.fromkeys((tokens_of(plain(value)) for value in rules.allow), "")
        )
        self._patterns = Patterns(rules.patterns) if rules.patterns else None
        kinds = "|".join(kind.upper() for kind in (*KINDS, *rules.patterns))
        self.placeholder = re.compile(
            rf"\[(?:{kinds})(?::[0-9a-f]{{8}}|{SUFFIX})?\](?:#\d{{1,6}}\b)?"
        )
        self._names, self._people = names, people
        self.harmless_keys: dict[str, str | None] = {}
        # Keys, statuses and codes come back again and again.
        self._cached_find = lru_cache(maxsize=8192)(self._find)
        # A case's longer texts come back when its replies are masked, and in its next trial.
        self._recent_find = lru_cache(maxsize=256)(self._find)

    def find(self, text: str, is_key: bool) -> list[TextSpan]:
        if is_key or len(text) < _LONGEST_CACHED:
            return self._cached_find(text, is_key)
        return (self._recent_find if len(text) < _LONGEST_RECENT else self._find)(text, is_key)

    def _find(self, text: str, is_key: bool) -> list[TextSpan]:
        spans = detect(text, self.keys, self._people and not is_key)
        if is_key and self._people:
            spans += find_full_names(plain(text))
        spans = self.find_by_pattern(text) + spans
        return spans + find_names(text) if self._names and not is_key else spans

    def find_by_pattern(self, text: str) -> list[TextSpan]:
        return self._patterns.find(text) if self._patterns else []


class _PlaceholderReplacer:
    lookalike = False

    def __init__(self, key: Callable[[], str] | None = None) -> None:
        self._key = key

    def prepare(self, known: KnownValues) -> None:
        pass

    def of(self, value: str, kind: str) -> str:
        if self._key is None:
            return f"[{kind.upper()}]"
        return f"[{kind.upper()}:{self.digest(value)}]"

    def digest(self, value: str) -> str:
        salted = f"{self._key and self._key()}\0{value}".encode(errors="replace")
        return hashlib.sha256(salted).hexdigest()[:8]


class _LookalikeReplacer:
    lookalike = True

    def __init__(self, key: Callable[[], str], kept: Iterable[str]) -> None:
        self._key, self._kept = key, kept

    @cached_property
    def _mapping(self) -> Lookalikes:
        from casewright.privacy.lookalikes import Lookalikes

        return Lookalikes(self._key(), self._kept)

    def prepare(self, known: KnownValues) -> None:
        self._mapping.avoid(known.values, known.dates)
        self._mapping.joined |= known.joined

    def of(self, value: str, kind: str) -> str:
        return self._mapping.of(value, kind)


class PIIMasker:
    """Finds personal data and replaces it, with one mapping for each case, trial or value.

    `strategy` is `redact` (`[EMAIL]`), `hash` (`[EMAIL:3f2a9c1e]`) or `lookalike`
    (`user-3f2a9c1e@example.com`). By default a case with a snapshot or stubs gets look-alikes, and
    all else is redacted. The key is `salt`, else `CASEWRIGHT_MASK_KEY`, else one made in
    `.casewright/`. `names` adds a model, which finds more names in free text, and needs the `local`
    extra.
    """

    #: Keeps the real value of each of a case's new look-alikes.
    _mappings: MappingWriter | None = None
    #: The stubs that every case has from its suite, and the look-alikes in those.
    _shared: Sequence[Stub] = ()
    _shared_lookalikes: Sequence[str] = ()

    def __init__(
        self,
        strategy: str | None = None,
        *,
        salt: str | None = None,
        rules: MaskingRules | None = None,
        names: bool = False,
    ) -> None:
        if strategy is not None and strategy not in _STRATEGIES:
            hint = suggest_or_list(strategy, _STRATEGIES)
            raise CasewrightError(f"there is no masking strategy {strategy!r}", hint)
        self.strategy = strategy
        self._key = lru_cache(lambda: salt or project_key())
        self._detector = Detector(rules or MaskingRules(), names=names)
        if names:
            recogniser()

    def mask_case(self, case: Case) -> tuple[Case, list[Finding]]:
        """Return the case and its snapshot masked, with the findings. `allow_pii` exempts it."""
        replays = case.snapshot or case.stubs or self._shared
        strategy = self.strategy or ("lookalike" if replays else "redact")
        masked, masking = self._mask_case(case, strategy)
        if masking.blurs_a_check and not (self.strategy or replays):
            masked, masking = self._mask_case(case, "lookalike")
        findings = _own_findings(case, masking)
        if strategy == "lookalike" and case.lookalikes and masked.stubs != case.stubs:
            data = with_known_lookalikes([case], [stub.to_data() for stub in case.stubs])
            case = case.replace(stubs=list(map(Stub.from_data, data)))
            masked, masking = self._mask_case(case, strategy)
        self._keep_mapping(masked, map(MaskedValue._make, masking.stand_ins))
        return masked, findings

    def saving_to(self, mappings: MappingWriter) -> Self:
        """Return a masker that gives `mappings` the real values behind each case's look-alikes."""
        masker = copy.copy(self)
        masker._mappings = mappings
        return masker

    def _keep_mapping(self, masked: Case, made: Iterable[MaskedValue]) -> None:
        if self._mappings:
            self._mappings.save(masked, (v for v in made if v.lookalike in masked.lookalikes))

    def for_suite(self, suite: Suite) -> Self:
        """Return a masker for this suite's cases, which takes the suite's stubs into account."""
        masker = copy.copy(self)
        masker._shared, masker._shared_lookalikes = suite.stubs, suite.lookalikes
        return masker

    def shared_stubs_in(self, case: Case) -> list[Stub]:
        """Return the suite's stubs as this case's own mapping masks them."""
        return self._mask_parts(case, self.strategy or "lookalike")[0][1]

    def mask_ids(self, case: Case) -> tuple[Case, list[Finding]]:
        """Replace the personal parts of the case's id and source with a keyed hash."""
        hashed = _PlaceholderReplacer(self._key)
        return self._mask_ids(case, lambda value, kind: f"{kind}-{hashed.digest(value)}")

    def scan_case(self, case: Case) -> list[Finding]:
        """Return what `mask_ids` and `mask_case` would replace."""
        case, findings = self._mask_ids(case, _PlaceholderReplacer().of)
        return findings + _own_findings(case, self._mask_case(case, "redact")[1])

    def values_in(self, case: Case) -> set[tuple[str, str]]:
        """Return each value that `mask_case` would replace, with its kind."""
        return self._mask_case(case, "redact")[1].values

    def mask_settings(self, suite: Suite) -> tuple[Suite, list[Finding]]:
        """Mask the suite's own description, metadata, checks and stubs, but not its cases."""

        def walk(masking: MaskingPass, suite: Suite) -> Suite:
            return suite.replace(
                description=masking.value(suite.description, ("description",)),
                metadata=masking.value(suite.metadata, ("metadata",)),
                expect=mask_expect(masking, suite.expect, ("expect",)),
            )

        strategy = "hash" if self.strategy == "hash" else "redact"
        masking = self._new_pass(
            strategy, suite.lookalikes, own_contacts(suite.expect), GivenValues(shared=suite.stubs)
        )
        suite, found = masking.run(walk, suite), masking.found
        if suite.stubs:
            strategy, own = self.strategy or "lookalike", _contacts_in(suite.stubs)
            masking = self._new_pass(strategy, suite.lookalikes, own)
            stubs = masking.run(partial(_walk_stubs, key="stubs"), suite.stubs)
            if masking.found:
                suite = suite.replace(stubs=stubs, lookalikes=sorted(masking.kept))
            found = found + masking.found
        return suite, [Finding(None, *each) for each in found]

    def mask_trial(self, trial: TrialOrLabel, keep: Iterable[str] = ()) -> TrialOrLabel:
        """Mask a trial, or a label on one. `keep` lists its case's look-alikes."""
        masking = self._new_pass(self.strategy, keep)
        masked = masking.run(mask_fields, trial)
        return masked.replace(masked=True) if masking.found else trial

    def mask_value(self, value: Any) -> Any:
        """Mask a text, or any other JSON value."""
        return self._new_pass(self.strategy).mask(value)

    def scan_value(self, value: Any) -> list[Finding]:
        """Return what `mask_value` would replace."""
        masking = self._new_pass("redact")
        masking.mask(value)
        return [Finding(None, *found) for found in masking.found]

    def _mask_ids(
        self, case: Case, replace: Callable[[str, str], str]
    ) -> tuple[Case, list[Finding]]:
        found: list[tuple[DataPath, str]] = []

        def is_personal(number: str) -> bool:
            """Tell whether the number also appears in the case as a personal value."""
            recording = case.snapshot.load().to_data() if case.snapshot else None
            findings = self.scan_value([digits_of(number), case.stimulus(), recording])
            return any(finding.path == (0,) for finding in findings)

        def rewrite(id: str, path: DataPath) -> str:
            spans = self._detector.find_by_pattern(id) + find_in_id(id, is_personal)
            for start, end, kind in reversed(merged(spans)):
                if not self._detector.allowed.find(id[start:end]):
                    found.append((path, kind))
                    id = id[:start] + replace(id[start:end], kind) + id[end:]
            return id

        masked = case if case.allow_pii else with_ids(case, rewrite)
        return masked, [Finding(masked.id, *each) for each in found]

    def _mask_case(self, case: Case, strategy: str) -> tuple[Case, MaskingPass]:
        if case.allow_pii:
            return case, self._new_pass(strategy)
        (masked, _), masking = self._mask_parts(case, strategy)
        if not _own_findings(case, masking):
            return case, masking
        if strategy == "lookalike":
            masked = masked.replace(lookalikes=sorted(masking.kept))
        return masked, masking

    def _mask_parts(self, case: Case, strategy: str) -> tuple[tuple[Case, list[Stub]], MaskingPass]:
        """Mask a case with its snapshot, and the stubs that it has from its suite."""
        recording, shared = case.snapshot.load() if case.snapshot else None, list(self._shared)
        own = own_contacts([case.expect, *(turn.expect for turn in case.turns)], recording)
        # Not as kept ones, so that the real value behind one is given that same look-alike.
        own += [*_contacts_in([*case.stubs, *shared]), *self._shared_lookalikes]
        given = partial(GivenValues, case, recording, shared)
        masking = self._new_pass(strategy, case.lookalikes, own, given())
        parts = masking.run(_walk_case, (case, recording, shared))
        # A new recording can give the agent a value of which a check has only the fingerprint.
        if masking.found and (restored := _with_real_checks(case, masking.replaced)) is not case:
            masking = self._new_pass(strategy, case.lookalikes, own, given())
            parts = masking.run(_walk_case, (restored, recording, shared))
        masked, snapshot, shared = parts
        if snapshot and snapshot is not recording:
            masked = masked.replace(snapshot=SnapshotRef.of(snapshot))
        return (masked, shared), masking

    def _new_pass(
        self,
        strategy: str | None,
        kept: Iterable[str] = (),
        own: Iterable[str] = (),
        given: GivenValues | None = None,
    ) -> MaskingPass:
        kept = tuple(kept)
        replacer: Replacer
        if strategy == "lookalike":
            replacer = _LookalikeReplacer(self._key, kept)
        else:
            replacer = _PlaceholderReplacer(self._key if strategy == "hash" else None)
        return MaskingPass(self._detector, replacer, kept, own, given)


class ReplyScanner:
    """Finds the personal data that a reply leaks. Names in prose are a separate question."""

    def __init__(self, rules: MaskingRules) -> None:
        self._without_people = Detector(rules, people=False)
        self._with_people = Detector(rules)

    def values_in(self, reply: Any) -> set[tuple[str, str]]:
        """Return each personal value in the reply, with its kind."""
        return self._scan(self._without_people, reply, ())

    def names_a_stranger(self, reply: Any, said: str) -> bool:
        """Tell whether the reply has a name that is not in `said`, the user's own messages."""
        found = self._scan(self._with_people, reply, tokens_of(said))
        return any(kind == "name" for _, kind in found)

    def _scan(self, detector: Detector, reply: Any, kept: Iterable[str]) -> set[tuple[str, str]]:
        masking = MaskingPass(detector, _PlaceholderReplacer(), kept)
        masking.mask(reply)
        return masking.values


def _with_real_checks(case: Case, values: list[str]) -> Case:
    """Put `values` back in place of their fingerprints. With no change, return `case` itself."""
    checks = [case.expect, *(turn.expect for turn in case.turns)]
    if not has_fingerprint(checks):
        return case
    # Joined too, since a record has a first and a last name apart.
    expect, *by_turn = real = with_real_values(checks, [*values, " ".join(values)])
    turns = [turn.replace(expect=own) for turn, own in zip(case.turns, by_turn, strict=True)]
    return case if real == checks else case.replace(expect=expect, turns=turns)


def _own_findings(case: Case, masking: MaskingPass) -> list[Finding]:
    return [Finding(case.id, path, kind) for path, kind in masking.found if path[0] != SHARED]


def _contacts_in(stubs: Sequence[Stub]) -> list[str]:
    return own_contacts([stub.args for stub in stubs]) if stubs else []


def _walk_stubs(masking: MaskingPass, stubs: list[Stub], key: str) -> list[Stub]:
    return [mask_fields(masking, stub, (key, n)) for n, stub in enumerate(stubs)]


def _walk_case(masking: MaskingPass, parts: _Parts) -> _Parts:
    case, snapshot, shared = parts
    return (
        mask_fields(masking, case),
        snapshot and mask_fields(masking, snapshot, ("snapshot",)),
        _walk_stubs(masking, shared, SHARED),
    )
