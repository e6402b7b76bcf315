"""The false alarms and the power of `inbox trends`, when it is asked every hour.

    python benchmarks/inbox_alerts.py [--months N]

Each month has five rates, from 0.2% to 20%, and traffic that is three times as heavy by day as by
night. In a `swinging` month each rate also moves by 25% with the time of day, and at random by 15%
from day to day. A month has a false alarm if any rate has one in any of its 720 hours.
"""

import argparse
from statistics import median

import numpy as np

from casewright.stats.shifts import BASELINE_HOURS, HitCount, find_rise

RATES = (0.002, 0.01, 0.02, 0.05, 0.2)
MONTH, DAY = 720, 24
RISES = 100


def simulate(rng, hours, users, rate, swings, factor=1):
    """Return hours of traffic. In the last day, the rate is `factor` times as high."""
    wave = np.sin(2 * np.pi * (np.arange(hours) + rng.integers(DAY)) / DAY)
    totals, rates = rng.poisson(users * (1 + wave / 2)), np.full(hours, rate)
    if swings:
        days = rng.lognormal(0, 0.15, hours // DAY).repeat(DAY)
        rates *= (1 - wave / 4) * days
    rates[-DAY:] *= factor
    return list(map(HitCount, rng.binomial(totals, rates.clip(0, 1)).tolist(), totals.tolist()))


def first_alert(hours):
    """Return after how many hours past the baseline an alert comes, if one does."""
    ends = range(BASELINE_HOURS + 1, len(hours) + 1)
    return next((n for n, end in enumerate(ends, 1) if find_rise(hours[:end], len(RATES))), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=20)
    months, rng = parser.parse_args().months, np.random.default_rng(1)
    for swings in (False, True):
        for users in (10, 100, 1000):
            alarms = sum(
                any(
                    first_alert(simulate(rng, BASELINE_HOURS + MONTH, users, r, swings))
                    for r in RATES
                )
                for _ in range(months)
            )
            line = f"{'swinging' if swings else 'steady'}, {users} users an hour: "
            line += f"a false alarm in {alarms} of {months} months"
            for factor in (2, 5):
                rises = (
                    simulate(rng, BASELINE_HOURS + DAY, users, 0.02, swings, factor)
                    for _ in range(RISES)
                )
                found = list(filter(None, map(first_alert, rises)))
                line += f"; 2% to {2 * factor}% found in a day {len(found)} of {RISES} times"
                line += f", after {median(found):g} h" if found else ""
            print(line, flush=True)


if __name__ == "__main__":
    main()
