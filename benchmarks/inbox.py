"""How long `casewright inbox` takes on 100,000 scored conversations, and how fast it scores.

    python benchmarks/inbox.py [--conversations N] [--scored N]

To stay short it scores `--scored` conversations, and then copies their rows in the store and in the
inbox's state under new ids and users. Give `--scored 100000` to score them all.
"""

import argparse
import os
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import shop_traffic as shop

from casewright import Inbox

TARGET_S = 1.0
STORE = Path(".casewright/collected")


def multiply(scored, copies):
    """Add copies of each conversation, before the first in the store's order of changes."""
    with closing(sqlite3.connect(STORE / "casewright-traces.db")) as db, db:
        for n in range(1, copies):
            shift = n * scored
            db.execute(
                """INSERT INTO traces SELECT number + ?1, id || ?1, first_change - ?1, change - ?1,
                changed_at FROM traces WHERE number <= ?2""",
                (shift, scored),
            )
            db.execute(
                """INSERT INTO records SELECT trace + ?, key, kind, context, body FROM records
                WHERE trace <= ?""",
                (shift, scored),
            )
    copied = {
        "runs": "id || ?1, conversation || ?1, position - ?1, cursor - ?1, due",
        "conversations": "id || ?1, draw, due, at, user || ?1, marks, content, judged",
        "members": "conversation || ?1, cause, kind, print, features, grp, fit, user || ?1, at, 0",
    }
    with closing(sqlite3.connect(next(STORE.glob("inbox-*.db")))) as db, db:
        for table, columns in copied.items():
            db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            for n in range(1, copies):
                query = f"INSERT INTO {table} SELECT {columns} FROM first_{table}"
                db.execute(query, (n * scored,))
        db.execute("UPDATE groups SET summary = NULL")


def timed_command():
    """Return the command's wall time, its CPU time and its first line."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "casewright", "inbox"], capture_output=True, text=True, check=True
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return wall, cpu, done.stdout.splitlines()[0]


def show(runs):
    wall, cpu = (median(run[n] for run in runs) for n in (0, 1))
    print(f"{runs[-1][2]}: {wall:.2f} s, {cpu:.2f} s of CPU")
    return wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--scored", type=int, default=4000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("shop.yaml").write_text(shop.SUITE)
        shop.store(visit for visit, _ in shop.planted(total=options.scored))
        start = time.process_time()
        Inbox().update()
        each_ms = (time.process_time() - start) / options.scored * 1000
        print(f"scoring with four checks, and grouping: {each_ms:.1f} ms of CPU a conversation")
        multiply(options.scored, options.conversations // options.scored)
        timed_command()  # It picks the examples.
        wall = show([timed_command() for _ in range(5)])
        rng, runs = random.Random(1), []
        for _ in range(3):
            shop.store(shop.noise(rng) for _ in range(20))
            runs.append(timed_command())
        show(runs)
    sys.exit(f"missed the target of {TARGET_S:g} s" if wall >= TARGET_S else 0)


if __name__ == "__main__":
    main()
