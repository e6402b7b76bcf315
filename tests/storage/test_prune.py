import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from casewright import CasewrightError, RunStore, Suite, prune_runs, run_suite
from casewright.cli.main import dispatch
from casewright.core.report import RunInfo, SuiteInfo
from casewright.storage import prune
from casewright.storage.case_results import LastResults
from casewright.storage.history import writing

SUITE = Suite(
    name="s", cases=[{"id": c, "input": "q", "expect": {"contains": ["a"]}} for c in "xy"]
)


def run(agent=lambda message: "a" * 50_000, **options):
    return run_suite(SUITE, agent=agent, concurrency=1, **options)


def storing(suite="s", days=100, **fields):
    then = (datetime.now(UTC) - timedelta(days)).isoformat()
    info = RunInfo(**{"complete": True, "planned": 0, "started_at": then} | fields)
    return writing(RunStore(), SuiteInfo(name=suite, version="1", hash="h"), info)


def store(*arguments, **fields):
    with storing(*arguments, **fields) as writer:
        return writer.run.id


def ids():
    return sorted(stored.run.id for stored in RunStore().runs())


def test_the_space_comes_back_and_numbers_do_not(capsys):
    for _ in range(6):
        run()
    history = RunStore()
    history.set_baseline(2)
    before, size = history.report(2).to_data(), history.path.stat().st_size
    (log := history.path.with_name("run-3.log")).write_text("raw")
    assert dispatch(["prune", "--keep-runs", "1", "--dry-run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["removed"] == [1, 3, 4, 5]
    assert len(ids()) == 6 and log.exists()
    assert dispatch(["prune", "--keep-runs", "1"]) == 0
    assert "Run 2 stays: it is a baseline.\nRemoved 4 runs (1, 3, 4, 5)" in capsys.readouterr().out
    assert history.path.stat().st_size < size / 2 and not log.exists()
    assert history.baseline("s").to_data() == before
    assert run().run.id == 7


def test_a_run_stays_if_either_limit_keeps_it():
    for suite, days in [("t", 50), ("t", 50), ("s", 40), ("s", 20), ("s", 5), ("s", 1)]:
        store(suite, days)
    assert prune_runs(keep_days=10, dry_run=True).removed == [1, 3, 4]
    assert prune_runs(keep_days=10, keep_runs=3, dry_run=True).removed == [3]
    assert prune_runs(keep_days=30, keep_runs=1, suite="s").removed == [3]
    assert ids() == [1, 2, 4, 5, 6]


def test_what_is_going_or_can_be_resumed_stays_with_its_baseline():
    store(), store(complete=False, baseline="1"), store(complete=False, planned=None)
    with storing(complete=False, planned=None):
        store(), store(rerun_of="s-5")
        assert prune_runs(keep_days=1).removed == [3]
    assert prune_runs(keep_days=1).removed == [4]


@pytest.mark.parametrize("most", [0, 10**9])
def test_a_run_in_progress_loses_nothing(most, monkeypatch):
    monkeypatch.setattr(prune, "_MOST_BYTES_BESIDE_A_RUN", most)
    run(), run(), run()
    results = []
    report = run(progress=lambda *_: results.append(prune_runs(keep_days=0)))
    assert (results[0].removed, results[0].shrink_deferred) == ([1, 2], not most)
    assert RunStore().report(report.run.id).summary.passed == 2
    assert prune_runs(keep_runs=9).freed_bytes > 0 or most


def test_a_name_never_comes_to_mean_an_older_run():
    dice, history = random.Random(1), RunStore()
    for _ in range(8):
        for _ in range(6):
            id = store(dice.choice("st"), name=dice.choice("abc"), complete=dice.random() < 0.9)
            if dice.random() < 0.3 and history.find(id).run.complete:
                history.set_baseline(id)
        before = {stored.run.name: stored.run.id for stored in reversed(history.runs())}
        prune_runs(keep_runs=1)
        assert all(history.find(s.run.name).run.id == before[s.run.name] for s in history.runs())
    assert len(ids()) < 30


def test_a_run_that_is_pruned_while_it_is_read_is_not_an_empty_report(monkeypatch):
    run(), run()
    trials = RunStore.trials
    monkeypatch.setattr(RunStore, "trials", lambda *a: prune_runs(keep_runs=1) and trials(*a))
    with pytest.raises(CasewrightError, match="just been pruned"):
        RunStore().report(1)


@pytest.mark.parametrize(
    "flags", ["", "--keep-runs 0", "--keep-days -1", "--keep-days nan", "--keep-runs 1 --suite z"]
)
def test_bad_limits_remove_nothing(flags):
    store(), store()
    assert dispatch(["prune", *flags.split()]) == 2
    assert ids() == [1, 2]


def test_no_history_is_made():
    assert prune_runs(keep_runs=1).removed == []
    assert not RunStore().path.exists()


def test_an_open_studio_forgets_pruned_results():
    run(), run()
    run_suite(SUITE.replace(cases=SUITE.cases[:1]), agent=lambda message: "a")
    RunStore().set_baseline(1)
    cache = LastResults(RunStore())
    assert cache.of("s")["y"].run == 2
    assert prune_runs(keep_runs=1).removed == [2]
    assert cache.of("s")["y"].run == 1
