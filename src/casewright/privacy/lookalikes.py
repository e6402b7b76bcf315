"""Made-up values in the format of real ones, from reserved ranges where there are any.

Each is drawn from the normalised value with a keyed hash, and then written the way that the real
one was, so that two spellings of one value stay two spellings of one value.
"""

from __future__ import annotations

import hashlib
import hmac
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from itertools import count
from string import ascii_lowercase, ascii_uppercase, digits

from casewright.privacy.detection import lexicon
from casewright.privacy.detection.dates import dates_in, match_case, rewrite_date
from casewright.privacy.detection.detectors import plain
from casewright.privacy.detection.numbers import digits_of, is_luhn
from casewright.privacy.detection.phrases import STREET_WORDS, WORD, caseless, folded
from casewright.privacy.detection.streets import ENDINGS, GENERIC
from casewright.privacy.detection.words import PARTICLES

_PIECE = re.compile(rf"[0-9]+|{WORD}")
_UNIT = re.compile(r"(?:suite|ste|apt|apartment|unit|flat)\W{0,3}$", re.I)
_GENERIC = {*STREET_WORDS.values(), *GENERIC, "st", "nd", "rd", "th"}
_STREET_ENDING = re.compile(rf"(?<=...)(?:{ENDINGS}|vägen)$", re.I)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_DOCUMENTATION_NETWORKS = ("192.0.2", "198.51.100", "203.0.113")
#: Draws from a reserved range before it counts as used up, and a wider one takes over.
_TRIES = 40


class Lookalikes:
    """Maps real values to look-alikes. No two share one, and none is a real value of the case."""

    def __init__(self, key: str, kept: Iterable[str]) -> None:
        self._key = key.encode(errors="surrogateescape")
        self._drawn: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._dates: dict[date, bool] = {}
        self._made_up = {folded(word) for value in kept for word in _PIECE.findall(value)}
        #: Two names written as one word, each with its halves.
        self.joined: dict[str, tuple[str, str]] = {}
        self.avoid(kept, {})

    def avoid(self, values: Iterable[str], dates: Mapping[date, bool]) -> None:
        self._dates |= dates
        self._taken.update(map(str, dates))
        for value in map(plain, values):
            number = digits_of(value.partition("x")[0])
            self._taken.update(
                (value.lower(), number, number[-7:]), _PIECE.findall(caseless(value))
            )

    def of(self, value: str, kind: str) -> str:
        value = plain(value)
        make = getattr(self, f"_like_{kind}", None)
        return (make and make(value)) or self._scramble(value)

    def _draw(self, space: str, real: str, make: Callable[[int, int], str]) -> str:
        """Call `make(seed, attempt)` until it gives an unused value, and remember that."""
        if (space, real) not in self._drawn:
            for attempt in count():
                message = f"{space}\0{real}\0{attempt}".encode(errors="replace")
                seed = hmac.digest(self._key, message, "sha256")
                fake = make(int.from_bytes(seed), attempt)
                # A one-digit value has few alternatives, and sharing one beats keeping it.
                if fake.lower() != real and (
                    fake.lower() not in self._taken or attempt > 3 * _TRIES
                ):
                    break
            self._taken.add(fake.lower())
            self._drawn[space, real] = fake
        return self._drawn[space, real]

    def _scramble(self, value: str) -> str:
        def piece(match: re.Match[str]) -> str:
            real = match[0]
            if real in ("Bearer", "Basic") and match.start() == 0 and match.end() < len(value):
                return real
            if real.isdigit():
                return self._number(real)
            fake = self._draw("run", real.lower(), lambda seed, _: _same_shape(real.lower(), seed))
            return "".join(
                f.upper() if r.isupper() else f for r, f in zip(real, fake, strict=False)
            )

        return re.sub(r"[^\W_]+", piece, value)

    def _number(self, real: str, lead: str = "") -> str:
        def make(seed: int, attempt: int) -> str:
            first = lead if lead and attempt < _TRIES else str(seed % 9 + 1)
            return first + _same_shape(real[1:], seed)

        return self._draw("number", real, make)

    def _drawn_word(self, word: str) -> str:
        def make(seed: int, attempt: int) -> str:
            if attempt < _TRIES:
                names = lexicon.stand_ins_for(word)
                return names[seed % len(names)]
            return "".join(_SYLLABLES[(seed >> 16 * n) % 70] for n in range(3)) + "nrlx"[seed % 4]

        fake = self._draw("word", word, make)
        self._made_up.add(fake)
        return fake

    def _word(self, real: str) -> str:
        word = folded(real)
        if word in self._made_up and (len(word) == 7 or word in lexicon.all_stand_ins()):
            return real
        if halves := self.joined.get(word):
            written = real[: len(halves[0])], real[len(halves[0]) :] or real
            pairs = zip(written, halves, strict=True)
            return "".join(match_case(part, self._drawn_word(half)) for part, half in pairs)
        fake = self._drawn_word(word)
        return match_case(real, fake) if real.lower() != real.upper() else fake.capitalize()

    def _like_name(self, value: str) -> str:
        def piece(match: re.Match[str]) -> str:
            real = match[0]
            if real.isdigit() or (len(real) == 1 and real.isascii()):
                return self._scramble(real)
            is_inside = match.start() > 0 and match.end() < len(value)
            return real if is_inside and real in PARTICLES else self._word(real)

        return _PIECE.sub(piece, value)

    def _like_sensitive_field(self, value: str) -> str | None:
        """Give one number one look-alike, however it is spaced."""
        real = re.sub("[ ./-]", "", value)
        if not (real.isascii() and real.isalnum() and digits_of(real)):
            return None
        return _written_as(value, self._scramble(real), "[^ ./-]")

    def _like_address(self, value: str) -> str | None:
        def piece(match: re.Match[str]) -> str:
            real, start = match[0], match.start()
            if real.isdigit():
                # No real flat or suite has a number that starts with 0.
                is_unit = len(real) > 1 and _UNIT.search(value, max(start - 12, 0), start)
                return self._number(real, "0" if is_unit else "")
            is_state = (
                len(real) == 2 and real.isupper() and not re.search(r"\d", value[start : start + 3])
            )
            if folded(real) in _GENERIC or is_state:
                return real
            if ending := _STREET_ENDING.search(real) if len(real) > 7 else None:
                return self._word(real[: ending.start()]) + ending[0]
            return self._word(real) if len(real) > 2 else self._scramble(real)

        fake = _PIECE.sub(piece, value)
        return fake if fake != value else None

    def _like_email(self, value: str) -> str | None:
        if not (match := re.fullmatch(r"[^\s@]+?(@|%40)[^\s@]+", value[:400])):
            return None
        real = value.lower().replace("%40", "@")
        fake = self._draw("email", real, lambda seed, _: f"user-{seed % 16**8:08x}@example.com")
        return (fake.upper() if value.isupper() else fake).replace("@", match[1])

    def _like_phone(self, value: str) -> str | None:
        def make(seed: int, attempt: int) -> str:
            if attempt < _TRIES:
                return f"55501{seed % 100:02}"
            return f"555{seed % 10**4:04}" if attempt < 2 * _TRIES else str(seed)[-7:]

        # The country and area stay, so that the national and international spellings agree.
        number, *extension = re.split("(?=[xe])", value, maxsplit=1)
        if not 7 <= len(real := digits_of(number)) <= 17 or re.search("[^\\W\\d]", number):
            return None
        fake = _written_as(number, real[:-7] + self._draw("phone", real[-7:], make))
        return fake + re.sub("[0-9]+", lambda match: self._number(match[0]), "".join(extension))

    def _like_us_ssn(self, value: str) -> str | None:
        if len(real := digits_of(value)) != 9 or re.search(WORD, value):
            return None
        fake = self._draw("ssn", real, lambda seed, _: f"9{seed % 100:02}00{str(seed)[-8:-4]}")
        return _written_as(value, fake)

    def _like_credit_card(self, value: str) -> str | None:
        def make(seed: int, attempt: int) -> str:
            body = f"{real[:2]}0000{_same_shape(real[7:], seed)}"
            return next(body + check for check in digits if is_luhn(body + check))

        if not 12 <= len(real := digits_of(value)) <= 19 or re.search(WORD, value):
            return None
        return _written_as(value, self._draw("card", real, make))

    def _like_iban(self, value: str) -> str | None:
        from stdnum import iban

        def make(seed: int, attempt: int) -> str:
            account = _same_shape(real[4:], seed)
            return f"{real[:2]}{iban.calc_check_digits(f'{real[:2]}00{account}')}{account}"

        if not re.fullmatch(
            r"[a-z]{2}\d\d[a-z0-9]{11,30}", real := re.sub("[ -]", "", value.lower())
        ):
            return None
        fake = self._draw("iban", real, make)
        return _written_as(value, fake if value.islower() else fake.upper(), "[^ -]")

    def _like_ipv4(self, value: str) -> str:
        def make(seed: int, attempt: int) -> str:
            wide = f"198.{18 + (seed >> 8) % 2}.{(seed >> 16) % 256}"
            network = _DOCUMENTATION_NETWORKS[(seed >> 8) % 3] if attempt < _TRIES else wide
            return f"{network}.{seed % 254 + 1}"

        return self._draw("ipv4", value, make)

    def _like_ipv6(self, value: str) -> str | None:
        from ipaddress import IPv6Address

        try:
            real = str(IPv6Address(value))
        except ValueError:
            return None
        return self._draw("ipv6", real, lambda s, _: str(IPv6Address(0x20010DB8 << 96 | s % 2**48)))

    def _like_date_of_birth(self, value: str) -> str | None:
        def make(seed: int, attempt: int) -> str:
            # The year stays, for rules about age. A late day cannot be misread as a month.
            month = (1, *range(3, 13))[seed % 11]
            day = 30 - (seed >> 8) % (2 if attempt < _TRIES else 18)
            return str(reading.date.replace(month=month, day=day))

        dates = sorted(dates_in(value), key=lambda found: found[0] - found[1])
        # Anything beside the date but a time of day could be personal too.
        if not dates or not re.fullmatch(r"\s*(?:[T ][\d:.+Z-]+)?", _without(value, *dates[0][:2])):
            return None
        reading = max(dates[0][2], key=lambda r: (self._dates.get(r.date, -1), r is dates[0][2][0]))
        fake = self._draw("date", str(reading.date), make)
        return rewrite_date(value, reading, date.fromisoformat(fake))


def _without(text: str, start: int, end: int) -> str:
    return text[:start] + text[end:]


def _same_shape(real: str, seed: int) -> str:
    noise = hashlib.shake_256(seed.to_bytes(32)).digest(len(real))
    alphabets = (
        digits if c.isdigit() else ascii_uppercase if c.isupper() else ascii_lowercase for c in real
    )
    return "".join(a[byte % len(a)] for a, byte in zip(alphabets, noise, strict=True))


def _written_as(real: str, characters: str, slot: str = "[0-9]") -> str:
    supply = iter(characters)
    return re.sub(slot, lambda _: next(supply), real)
