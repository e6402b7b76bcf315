from pathlib import Path

import pytest

import casewright as cw


def run(reply, suite_name="s", **options):
    case = cw.Case(id="a", input="a", expect={"contains": ["ok"]})
    suite = cw.Suite(name=suite_name, cases=[case])
    return cw.run_suite(suite, agent=lambda said: reply, **options)


def saved(file):
    report = cw.load_report(file)
    return report.suite.name, report.trials[0].status, report.complete


def test_another_suites_report_keeps_its_trials_and_passes_no_gate():
    run("ok", save="r.json")
    with pytest.raises(cw.CasewrightError, match="a report of another suite, 's'"):
        cw.save_report(run("no", "other"), "r.json")
    with pytest.raises(cw.CasewrightError, match="a report of another suite, 's'"):
        run("no", "other", save="r.json")
    assert saved("r.json") == ("s", "passed", False)


@pytest.mark.parametrize(
    ("file", "first", "second"),
    [
        ("base.json", {}, {}),
        ("baselines/s.json", {}, {}),
        ("r.json", {"name": "baseline"}, {}),
        ("r.json", {"name": "main", "repetitions": 5}, {"baseline": "main"}),
    ],
)
def test_a_baseline_outlasts_a_run_in_which_nothing_passed(file, first, second):
    Path(file).parent.mkdir(exist_ok=True)
    run("ok", save=file, **first)
    run("no", save=file, **second)
    assert saved(file) == ("s", "passed", False)
    run("ok", save=file)
    assert saved(file) == ("s", "passed", True)


def test_a_run_is_not_saved_over_its_baseline_file():
    run("ok", save="r.json")
    with pytest.raises(cw.CasewrightError, match="overwrite this input"):
        run("no", save="r.json", baseline="r.json")
    assert saved("r.json") == ("s", "passed", True)


@pytest.mark.parametrize("file", ["report.json", "database.json"])
def test_a_red_build_replaces_the_last_report(file):
    run("ok", save=file)
    run("no", save=file)
    assert saved(file) == ("s", "failed", True)
