"""What is measured of each conversation, and its rates over time."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from casewright.core import Suite
from casewright.stats.shifts import BASELINE_HOURS, WINDOWS, HitCount, find_rise, has_baseline
from casewright.triage.state import DAY, HOUR

#: The built-in checks that say what one case expects, and nothing of other conversations.
#: `no_error` is among them because errors are counted anyway.
_NOT_ONLINE = frozenset(
    (
        *("answer", "changes", "contains", "effects", "equals", "goal_met", "looked_up", "matches"),
        *("no_error", "no_false_success", "number", "resembles", "state", "states", "tools"),
        *("tool_arg_names", "tool_args", "tool_order", "unmapped"),
    )
)
TOPIC = "topic:"


def online_expectations(suite: Suite) -> dict[str, Any]:
    """Return the suite's checks for every case, without those that need a reference."""
    return {
        name: entry
        for name, entry in suite.expect.items()
        if name not in _NOT_ONLINE and not (name.startswith("max_") and "%" in str(entry))
    }


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True)
class RatePoint:
    """One hour or day of one measure."""

    start: str
    checked: int
    #: Those of the checked in which it went wrong.
    hits: int
    #: Conversations that lack the evidence, or were not in the judge's sample.
    unchecked: int


@dataclass(frozen=True)
class RateAlert:
    """A rate that has really risen. It counts each user's first conversation of a day."""

    measure: str
    hours: int
    rate: float
    users: int
    rate_before: float

    def __str__(self) -> str:
        now = f"{self.rate:.1%} of {self.users:,} users in the last {self.hours} hours"
        return f"{self.measure} has risen to {now}, from {self.rate_before:.1%}"


@dataclass(frozen=True)
class Trends:
    """Rates over time. It is false if there is an alert."""

    #: For each measure, the same periods, oldest first.
    series: dict[str, list[RatePoint]]
    alerts: list[RateAlert]
    #: The judge's topics in these periods, masked, with their numbers of conversations.
    topics: dict[str, int]
    #: Why an alert could not be raised.
    notices: list[str]

    def __bool__(self) -> bool:
        return not self.alerts

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def count_stale_days(db: sqlite3.Connection) -> None:
    """Count again each day in which a conversation was scored."""
    query = """SELECT CAST(at / 3600 AS INTEGER), marks, count(*), sum(NOT EXISTS (
            SELECT 1 FROM conversations AS other WHERE other.user = own.user
            AND other.at BETWEEN ?1 AND own.at AND (other.at < own.at OR other.id < own.id)))
        FROM conversations AS own WHERE at >= ?1 AND at < ?2 GROUP BY 1, 2"""
    for (day,) in db.execute("SELECT day FROM stale_days").fetchall():
        cells: defaultdict[tuple[int, str], list[int]] = defaultdict(lambda: [0] * 5)
        for hour, marks, total, users in db.execute(query, (day * DAY, (day + 1) * DAY)):
            for measure, hit in json.loads(marks).items():
                own = (
                    (0, 0, total, 0, 0)
                    if hit is None
                    else (total, total * hit, 0, users, users * hit)
                )
                cells[hour, measure] = [
                    a + b for a, b in zip(cells[hour, measure], own, strict=True)
                ]
        db.execute("DELETE FROM rates WHERE hour BETWEEN ? AND ?", (day * 24, day * 24 + 23))
        rows = [(*key, *counts) for key, counts in cells.items()]
        db.executemany("INSERT INTO rates VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        db.execute("DELETE FROM stale_days WHERE day = ?", (day,))
        db.commit()


def read_trends(db: sqlite3.Connection, now: float, periods: int, hours_each: int) -> Trends:
    last = int(now // HOUR)
    first = (last // hours_each - periods + 1) * hours_each
    watched = range(last + 1 - BASELINE_HOURS - WINDOWS[-1], last + 1)
    query = "SELECT * FROM rates WHERE hour BETWEEN ? AND ?"
    sums: defaultdict[str, list[list[int]]] = defaultdict(lambda: [[0] * 3 for _ in range(periods)])
    tallies: defaultdict[str, dict[int, HitCount]] = defaultdict(dict)
    topics: Counter[str] = Counter()
    for hour, measure, *counts, users, hit in db.execute(query, (min(first, watched[0]), last)):
        if measure.startswith(TOPIC):
            topics[measure.removeprefix(TOPIC)] += counts[0] if hour >= first else 0
            continue
        tallies[measure][hour] = HitCount(hit, users)
        if hour >= first:
            cell = sums[measure][(hour - first) // hours_each]
            cell[:] = map(sum, zip(cell, counts, strict=True))
    starts = [iso_time((first + n * hours_each) * HOUR) for n in range(periods)]
    series = {
        measure: [RatePoint(start, *cell) for start, cell in zip(starts, cells, strict=True)]
        for measure, cells in sorted(sums.items())
    }
    hourly = {
        m: [own.get(h, HitCount(0, 0)) for h in watched] for m, own in sorted(tallies.items())
    }
    alerts = [
        RateAlert(measure, rise.hours, rise.recent.rate, rise.recent.total, rise.before.rate)
        for measure, hours in hourly.items()
        if (rise := find_rise(hours, len(hourly)))
    ]
    return Trends(series, alerts, dict((+topics).most_common(20)), _blind_spots(hourly))


def _blind_spots(hourly: dict[str, list[HitCount]]) -> list[str]:
    day = WINDOWS[-1]
    silent = [m for m, hours in hourly.items() if not any(each.total for each in hours[-day:])]
    if len(silent) == len(hourly):
        return [f"no conversation is from the last {day} hours, so there can be no alert"]
    young = [m for m, hours in hourly.items() if m not in silent and not has_baseline(hours)]
    reasons = {f"unchecked in the last {day} hours": silent, "too little earlier traffic": young}
    return [
        f"{why}, so no alert for: {', '.join(names)}" for why, names in reasons.items() if names
    ]
