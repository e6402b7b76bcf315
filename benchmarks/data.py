"""What a trial's private copy costs: making it, comparing it with the start, and removing it.

    python benchmarks/data.py [--trials N]

Each trial adds one row and changes one. The cost is the median time from one trial's end to the
next one's, one at a time in a worker, so it includes the tool's own work. PostgreSQL is a server
on loopback with fsync off, as tests/postgres.py starts it.
"""

import argparse
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import casewright

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from postgres import programs, running_server

#: So many rows make a SQLite file of about 1 MB.
ROWS_IN_A_MB = 11_500
TARGETS_MS = {"sqlite": 30, "postgres": 500}
SCRIPT = """
CREATE TABLE orders (id integer PRIMARY KEY, customer integer, paid real, status text, note text);
CREATE TABLE refunds (id integer PRIMARY KEY, order_id integer REFERENCES orders, amount real);
INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
SELECT i, i % 977, i * 0.25, 'delivered',
    'Left with a neighbour, as nobody was at home. Parcel ' || i FROM n;
"""
AGENT = """
import sqlite3, time
import casewright

@casewright.tool(kind="write", inside=True)
def refund():
    place = casewright.data("shop")
    db = (__import__("psycopg") if "://" in place else sqlite3).connect(place)
    if "://" not in place:
        db.execute("PRAGMA synchronous = OFF")
    db.execute("INSERT INTO refunds VALUES (1, 7, 1.75)")
    db.execute("UPDATE orders SET status = 'refunded' WHERE id = 7")
    db.commit()
    db.close()

def run(message):
    refund()
    return time.process_time()
"""
CHANGES = [
    {"table": "refunds", "added": {"order_id": 7}},
    {"table": "orders", "changed": {"id": 7}, "set": {"status": "refunded"}},
]


def cost_ms(kind, megabytes, trials):
    """Return a trial's time on the clock, and the worker's CPU time, which load changes less."""
    script = SCRIPT.format(rows=ROWS_IN_A_MB * megabytes)
    path = Path(f"{megabytes}.{'db' if kind == 'sqlite' else 'sql'}")
    if kind == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
        assert 0.95 < path.stat().st_size / megabytes / 1e6 < 1.15, path.stat().st_size
    else:
        path.write_text(script)
    cases = [{"id": "refund", "input": "hi", "expect": {"changes": CHANGES}}]
    suite = casewright.Suite(name="s", agent="bench:run", data={"shop": str(path)}, cases=cases)
    ends = []
    report = casewright.run_suite(
        suite,
        repetitions=trials + 1,
        concurrency=1,
        run_history=False,
        progress=lambda *_: ends.append(time.perf_counter()),
    )
    assert report.summary.passed == trials + 1, report.trials[0]
    return median_step_ms(ends), median_step_ms([trial.output for trial in report.trials])


def median_step_ms(times):
    return statistics.median(after - before for before, after in pairwise(times)) * 1000


def measure(kind, trials):
    small, small_cpu = cost_ms(kind, 1, trials)
    large, large_cpu = cost_ms(kind, 10, max(3, trials // 3))
    is_met = small < TARGETS_MS[kind] and large <= 10 * small
    print(
        f"{kind:9} 1 MB: {small:.1f} ms a trial (target {TARGETS_MS[kind]}); "
        f"10 MB: {large:.1f} ms, {large / small:.1f} times as much; "
        f"the worker's CPU: {small_cpu:.1f} and {large_cpu:.1f} ms{'' if is_met else '; MISSED'}"
    )
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("bench.py").write_text(AGENT)
        is_met = measure("sqlite", trials)
        if programs() is None:
            sys.exit("PostgreSQL's server is not installed")
        with running_server() as server:
            os.environ["CASEWRIGHT_POSTGRES_URL"] = server.url
            is_met &= measure("postgres", trials)
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
