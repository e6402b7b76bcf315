"""An alert on a rate that is asked for every hour. benchmarks/inbox_alerts.py has the figures."""

import numpy as np

from casewright.stats.shifts import HitCount, find_rise

STEADY = [HitCount(20, 1000)] * 336


def test_a_month_of_hourly_questions_about_a_steady_rate_raises_no_alert():
    rng = np.random.default_rng(0)
    hours = [HitCount(int(hits), 100) for hits in rng.binomial(100, 0.05, 336 + 720)]
    assert not any(find_rise(hours[:end]) for end in range(1, len(hours)))


def test_a_rise_is_found_but_not_a_fall_or_a_trifle():
    assert find_rise([*STEADY, *[HitCount(60, 1000)] * 2]).hours == 2
    assert find_rise([*STEADY, *[HitCount(2, 1000)] * 24]) is None
    assert find_rise([HitCount(20_000, 10**6)] * 336 + [HitCount(22_000, 10**6)] * 24) is None
    assert find_rise([HitCount(60, 1000)] * 2) is None


def test_what_happens_every_night_is_no_rise():
    day = [HitCount(20, 1000)] * 23 + [HitCount(200, 1000)]
    assert find_rise(day * 15) is None
    assert find_rise(day * 15 + [HitCount(20, 1000)] * 8 + [HitCount(200, 1000)] * 2)


def test_last_weeks_incident_does_not_hide_todays():
    incident, today = [HitCount(500, 1000)] * 3, [HitCount(150, 1000)] * 2
    assert find_rise([*STEADY[:200], *incident, *STEADY[:130], *today])
