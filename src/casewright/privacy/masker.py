"""The masker: what counts as personal data, and what takes its place."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from casewright.core import Case, MaskingRules, Snapshot, SnapshotRef, Suite, Trial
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
from casewright.privacy.mask_key import project_key
from casewright.privacy.origins import GivenValues, own_contacts
from casewright.privacy.sweep import MaskingPass, Replacer
from casewright.runtime.intercept.fingerprints import SUFFIX, has_fingerprint, with_real_values

if TYPE_CHECKING:
    from casewright.privacy.lookalikes import Lookalikes

TrialOrLabel = TypeVar("TrialOrLabel", Trial, LabelledRecord)

_LONGEST_CACHED = 32
_STRATEGIES = ("redact", "hash", "lookalike")
KINDS = (
    *("email", "phone", "credit_card", "us_ssn", "iban", "ipv4", "ipv6", "secret"),
    *("name", "address", "date_of_birth", "sensitive_field"),
)


class _MaskerRules:
    def __init__(self, rules: MaskingRules, names: bool, people: bool = True) -> None:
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
        # Keys, statuses and codes come back again and again.
        self._cached_find = lru_cache(maxsize=8192)(self._find)

    def find(self, text: str, is_key: bool) -> list[TextSpan]:
        is_short = is_key or len(text) < _LONGEST_CACHED
        return self._cached_find(text, is_key) if is_short else self._find(text, is_key)

    def _find(self, text: str, is_key: bool) -> list[TextSpan]:
        spans = detect(text, self.keys, self._people and not is_key)
        if is_key and self._people:
            spans += find_full_names(plain(text))
        spans = self.find_by_pattern(text) + spans
        return spans + find_names(text) if self._names and not is_key else spans

    def find_by_pattern(self, text: str) -> list[TextSpan]:
        return self._patterns.find(text) if self._patterns else []


class _Placeholders:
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


class _MadeUp:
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
    (`user-3f2a9c1e@example.com`). By default a case with a snapshot gets look-alikes, and all else
    is redacted. The key is `salt`, else `CASEWRIGHT_MASK_KEY`, else one made in `.casewright/`.
    `names` adds a model, which finds more names in free text, and needs the `local` extra.
    """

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
        self._rules = _MaskerRules(rules or MaskingRules(), names)
        if names:
            recogniser()

    def mask_case(self, case: Case) -> tuple[Case, list[Finding]]:
        """The case and its snapshot, masked, and what was found. One with `allow_pii` stays."""
        masked, sweep = self._case(
            case, self.strategy or ("lookalike" if case.snapshot else "redact")
        )
        if sweep.blurs_a_check and not (self.strategy or case.snapshot):
            masked, sweep = self._case(case, "lookalike")
        return masked, [Finding(case.id, *found) for found in sweep.found]

    def mask_ids(self, case: Case) -> tuple[Case, list[Finding]]:
        """The case with a keyed hash for what is personal in its id and its source."""
        hashed = _Placeholders(self._key)
        return self._ids(case, lambda value, kind: f"{kind}-{hashed.digest(value)}")

    def scan_case(self, case: Case) -> list[Finding]:
        """What `mask_ids` and `mask_case` would replace."""
        case, findings = self._ids(case, _Placeholders().of)
        return findings + [
            Finding(case.id, *found) for found in self._case(case, "redact")[1].found
        ]

    def mask_settings(self, suite: Suite) -> tuple[Suite, list[Finding]]:
        """The suite with its own description, metadata and checks masked, but not its cases."""

        def walk(sweep: MaskingPass, suite: Suite) -> Suite:
            return suite.replace(
                description=sweep.value(suite.description, ("description",)),
                metadata=sweep.value(suite.metadata, ("metadata",)),
                expect=mask_expect(sweep, suite.expect, ("expect",)),
            )

        # A suite has no list of look-alikes, so a scan would take them for real.
        strategy = "hash" if self.strategy == "hash" else "redact"
        sweep = self._sweep(strategy, (), own_contacts(suite.expect), GivenValues())
        return sweep.run(walk, suite), [Finding(None, *found) for found in sweep.found]

    def mask_trial(self, trial: TrialOrLabel, keep: Iterable[str] = ()) -> TrialOrLabel:
        """A trial, or a label on one, that is fit to share. `keep` is its case's look-alikes."""
        sweep = self._sweep(self.strategy, keep)
        masked = sweep.run(mask_fields, trial)
        return masked.replace(masked=True) if sweep.found else trial

    def mask_value(self, value: Any) -> Any:
        """A text, or any other JSON value, masked."""
        return self._sweep(self.strategy).run(_walk_value, value)

    def scan_value(self, value: Any) -> list[Finding]:
        """What `mask_value` would replace."""
        sweep = self._sweep("redact")
        sweep.run(_walk_value, value)
        return [Finding(None, *found) for found in sweep.found]

    def _ids(self, case: Case, replace: Callable[[str, str], str]) -> tuple[Case, list[Finding]]:
        found: list[tuple[DataPath, str]] = []

        def is_personal(number: str) -> bool:
            """Whether the case has it as a personal value too."""
            recording = case.snapshot.load().to_data() if case.snapshot else None
            findings = self.scan_value([digits_of(number), case.stimulus(), recording])
            return any(finding.path == (0,) for finding in findings)

        def rewrite(id: str, path: DataPath) -> str:
            spans = self._rules.find_by_pattern(id) + find_in_id(id, is_personal)
            for start, end, kind in reversed(merged(spans)):
                if not self._rules.allowed.find(id[start:end]):
                    found.append((path, kind))
                    id = id[:start] + replace(id[start:end], kind) + id[end:]
            return id

        masked = case if case.allow_pii else with_ids(case, rewrite)
        return masked, [Finding(masked.id, *each) for each in found]

    def _case(self, case: Case, strategy: str) -> tuple[Case, MaskingPass]:
        if case.allow_pii:
            return case, self._sweep(strategy)
        recording = case.snapshot.load() if case.snapshot else None
        own = own_contacts([case.expect, *(turn.expect for turn in case.turns)], recording)
        sweep = self._sweep(strategy, case.lookalikes, own, GivenValues(case, recording))
        masked, snapshot = sweep.run(_walk_case, (case, recording))
        # A new recording can give the agent a value of which a check has only the fingerprint.
        if sweep.found and (restored := _with_real_checks(case, sweep.replaced)) is not case:
            sweep = self._sweep(strategy, case.lookalikes, own, GivenValues(case, recording))
            masked, snapshot = sweep.run(_walk_case, (restored, recording))
        if snapshot and snapshot is not recording:
            masked = masked.replace(snapshot=SnapshotRef.of(snapshot))
        if sweep.found and strategy == "lookalike":
            masked = masked.replace(lookalikes=sorted(sweep.kept))
        return masked, sweep

    def _sweep(
        self,
        strategy: str | None,
        kept: Iterable[str] = (),
        own: Iterable[str] = (),
        given: GivenValues | None = None,
    ) -> MaskingPass:
        kept = tuple(kept)
        replacer: Replacer
        if strategy == "lookalike":
            replacer = _MadeUp(self._key, kept)
        else:
            replacer = _Placeholders(self._key if strategy == "hash" else None)
        return MaskingPass(self._rules, replacer, kept, own, given)


class ReplyScanner:
    """Finds what a reply gives away. A name in a sentence is no leak, unless it is asked about."""

    def __init__(self, rules: MaskingRules) -> None:
        self._without_people, self._with_people = (
            _MaskerRules(rules, False, False),
            _MaskerRules(rules, False),
        )

    def values_in(self, reply: Any) -> set[tuple[str, str]]:
        """Each personal value, with its kind."""
        return self._scan(self._without_people, reply, ())

    def names_a_stranger(self, reply: Any, said: str) -> bool:
        """Whether the reply has a name that is not in `said`, the user's own messages."""
        found = self._scan(self._with_people, reply, tokens_of(said))
        return any(kind == "name" for _, kind in found)

    def _scan(self, rules: _MaskerRules, reply: Any, kept: Iterable[str]) -> set[tuple[str, str]]:
        sweep = MaskingPass(rules, _Placeholders(), kept)
        sweep.run(_walk_value, reply)
        return sweep.values


def _with_real_checks(case: Case, values: list[str]) -> Case:
    """`case` with any of `values` in place of its fingerprint, or the very same object."""
    checks = [case.expect, *(turn.expect for turn in case.turns)]
    if not has_fingerprint(checks):
        return case
    # Joined too, since a record has a first and a last name apart.
    expect, *by_turn = real = with_real_values(checks, [*values, " ".join(values)])
    turns = [turn.replace(expect=own) for turn, own in zip(case.turns, by_turn, strict=True)]
    return case if real == checks else case.replace(expect=expect, turns=turns)


def _walk_value(sweep: MaskingPass, value: Any) -> Any:
    return sweep.value(value, (), None, "value")


def _walk_case(
    sweep: MaskingPass, both: tuple[Case, Snapshot | None]
) -> tuple[Case, Snapshot | None]:
    case, snapshot = both
    return mask_fields(sweep, case), snapshot and mask_fields(sweep, snapshot, ("snapshot",))
