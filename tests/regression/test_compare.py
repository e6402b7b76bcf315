import csv
import json
from pathlib import Path

import pytest

from casewright import CasewrightError, Suite, compare, evaluate, gate, save_report
from casewright.cli.main import dispatch
from casewright.core.report import Shard

LATER = {"reason": "known", "until": "2999-01-01"}


def report(outcomes, fields=lambda n: {}, sample=lambda n: {}, name=None):
    """A case for each word, and a trial for each letter: Passed, Failed or Error."""
    words = outcomes.split()
    cases = [{"id": f"c{n}", "input": n} | fields(n) for n in range(len(words))]
    samples = [
        {"case_id": f"c{n}", "output": "a b" if letter == "P" else "a"} | sample(n)
        for n, word in enumerate(words)
        for letter in word
        if letter != "E"
    ]
    suite = Suite(name="s", expect={"contains": ["a", "b"]}, cases=cases)
    return evaluate(suite, samples, run_history=None if name else False, name=name)


def spending(cost, latency=100, steps=1):
    usage = [{"input_tokens": 1, "output_tokens": 1, "cost_usd": cost / steps}] * steps
    return lambda n: {"usage": usage, "latency_ms": latency + n}


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("P P P", "P P P", "no_regression"),
        ("P P P", "F P P", "inconclusive"),
        ("P F P", "F P P", "inconclusive"),
        ("PPP PPP", "FFF PPP", "regressed"),
        ("PPP PPP", "PFP PPP", "no_regression"),
        ("P " * 10, "F " * 6 + "P " * 4, "regressed"),
        ("F " * 10, "P " * 6 + "F " * 4, "improved"),
        ("F " * 10, "P " * 6 + "F " * 3 + "E", "inconclusive"),
        ("P E", "P P", "inconclusive"),
        ("P P", "E E P", "inconclusive"),
        ("P" * 20 + " PF", "PPP" + "F" * 17 + " PF", "regressed"),
        ("PPP PPF PFF", "FFF PPP PPP", "inconclusive"),
    ],
)
def test_verdicts(old, new, verdict):
    assert compare(report(old), report(new)).verdict == verdict


def test_a_flip_that_is_common_in_a_noisy_suite_is_noted_and_a_gate_still_stops():
    old, new = report("PPP PPF PFP FPP"), report("F P P P")
    comparison = compare(old, new)
    assert comparison.verdict == "no_regression" and "c0 passed before" in comparison.notes[0]
    assert gate(new, baseline=old).exit_code == 3


def test_the_pass_rates_word_is_the_verdicts_though_its_interval_holds_zero():
    comparison = compare(report("PPP " * 10), report("FFF " * 3 + "PPP " * 7))
    rate = comparison.metrics[0]
    assert rate.change == "worse" and rate.interval[0] < 0 < rate.interval[1]
    assert any("other cases like these" in note for note in comparison.notes)


def test_one_shard_never_stands_for_the_suite():
    whole = report("P P")
    shard = whole.replace(run=whole.run.replace(shard=Shard(index=1, of=3, plan="p")))
    assert gate(shard).exit_code == gate(shard, baseline=whole).exit_code == 1
    for pair in ((shard, whole), (whole, shard)):
        with pytest.raises(CasewrightError, match="only shard 1/3"):
            compare(*pair)


def test_a_folder_is_not_said_to_be_missing():
    Path("exports").mkdir()
    with pytest.raises(CasewrightError, match=r"is a folder.*--suite"):
        compare("exports", "exports")


def test_easier_questions_are_not_a_better_agent():
    easier = report("P " * 12 + "P", lambda n: {"input": "easy"} if 0 < n < 12 else {})
    comparison = compare(report("P " + "F " * 11), easier)
    assert (comparison.verdict, comparison.paired, comparison.delta) == ("no_regression", 1, 0)
    assert [case.unpaired for case in comparison.cases] == ["changed"] * 11 + ["new"]


def test_variants_of_one_original_count_once():
    def family(n):
        source = {"kind": "synthetic", "parent_case_id": f"c{n // 2}"}
        return {"source": source} if 0 < n < 12 else {}

    old, new = "F " * 12 + "P " * 8, "P " * 20
    apart = compare(report(old), report(new))
    together = compare(report(old, family), report(new, family))
    assert (apart.verdict, apart.clusters) == ("improved", 20) and apart.interval[0] > 0
    assert (together.verdict, together.clusters) == ("no_regression", 9)
    assert together.interval[0] < 0 < together.delta == apart.delta


def test_each_figure_overall_and_by_tag_and_domain():
    def fields(n):
        return {"tags": ["even"] * (n % 2 == 0), "domain": "billing" if n < 4 else None}

    old = report("P " * 8, fields, spending(0.02, 500))
    comparison = compare(old, report("F " + "P " * 7, fields, spending(0.03, 300, 2)))
    found = {d.metric: (round(d.delta, 6), d.change) for d in comparison.metrics}
    assert found == {
        "pass_rate": (-0.125, "unclear"),
        "score.contains": (-0.0625, "unclear"),
        "cost_usd": (0.01, "worse"),
        "latency_ms": (-200, "better"),
        "steps": (1, "worse"),
    }
    assert comparison.by_tag["even"][0].delta == comparison.by_domain["billing"][0].delta == -0.25


def test_scores_of_two_judges_are_not_compared():
    def judged(judge):
        one = report("P P")
        return one.replace(run=one.run.replace(judge=judge))

    assert compare(judged("a"), judged("a")).exit_code == 0
    with pytest.raises(CasewrightError, match="judged by a, and the new run by b"):
        compare(judged("a"), judged("b"))


def test_the_terminal_shows_paths_and_answers_side_by_side_and_json_is_masked(capsys):
    def calling(tool, output):
        return lambda n: {"tool_calls": [{"name": tool, "args": {"n": n}}], "output": output}

    report("PPP", sample=calling("find_order", "a b"), name="old")
    report("FFF", sample=calling("search", "\x1b[2Jask ana@shop.com"), name="new")
    assert dispatch(["compare", "old", "new", "--all"]) == 1
    out = capsys.readouterr().out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "tools find_order(n=0) * search(n=0)" in lines
    assert "answer a b | \\x1b[2Jask [EMAIL]" in lines and "\x1b[2J" not in out
    assert dispatch(["compare", "1", "2", "--json"]) == 1
    assert "ana@" not in capsys.readouterr().out


def test_two_halves_of_one_real_agents_trials_do_not_differ(data):
    halves = [{}, {}]
    with (data / "tau/airline_rewards.csv").open() as file:
        for row in csv.DictReader(file):
            letter = "P" if float(row["reward"]) else "F"
            halves[int(row["trial"]) // 2].setdefault(row["task_id"], []).append(letter)
    first, second = (report(" ".join(map("".join, half.values()))) for half in halves)
    assert compare(first, second).verdict == compare(second, first).verdict == "no_regression"


@pytest.mark.parametrize(
    ("new", "limits", "code"),
    [
        ("P P P F", {}, 0),
        ("P P F F", {}, 3),
        ("P P F F", {"max_pass_rate_drop": 0.25}, 3),
        ("P P F F", {"max_pass_rate_drop": 0.24}, 1),
        ("P P E F", {"max_pass_rate_drop": 0.5}, 3),
        ("P P F F", {"max_score_drop": {"contains": 0.125}}, 3),
        ("P P F F", {"max_score_drop": {"contains": 0.1}}, 1),
        ("P P PF F", {"max_pass_rate_drop": 0.125}, 0),
        ("P P PF F", {"max_score_drop": {"contains": 0.0625}}, 0),
        ("P P P F", {"max_cost_increase": 0.5}, 0),
        ("P P P F", {"max_cost_increase": 0.49}, 1),
        ("P P P F", {"max_steps_increase": 0.9}, 1),
        ("P P P F", {"max_latency_increase": 0}, 0),
        ("P P P F", {"min_pass_rate": 0.9}, 1),
        ("P P P F F", {}, 1),
    ],
)
def test_limits_relative_to_a_baseline(new, limits, code):
    old = report("P P P F", sample=spending(0.02))
    new = report(new, sample=spending(0.03, steps=2))
    assert gate(new, baseline=old, **limits).exit_code == code


def test_a_relative_limit_never_holds_without_its_figures():
    assert gate(report("P"), baseline=report("P"), max_cost_increase=9).exit_code == 3
    with pytest.raises(CasewrightError, match="no baseline for max_cost_increase"):
        gate(report("P"), max_cost_increase=9)
    with pytest.raises(CasewrightError, match="did you mean 'contains'"):
        gate(report("P"), baseline=report("P"), max_score_drop={"contain": 0})


def test_the_gate_follows_quarantines_and_pass_rules():
    held = report("F P", lambda n: {} if n else {"quarantine": LATER, "tags": ["t"]})
    assert gate(held).exit_code == 0
    assert gate(held, min_tag_pass_rate={"t": 0}).exit_code == 3
    assert gate(report("P", lambda n: {"quarantine": LATER})).exit_code == 3
    rule = {"pass_rule": {"passes": 2, "of": 3}}
    assert [gate(report(w, lambda n: rule)).exit_code for w in ("PPF", "PFF", "P")] == [0, 1, 3]


def test_a_report_that_has_lost_trials_is_no_baseline():
    save_report(report("P P P"), "old.json")
    data = json.loads(Path("old.json").read_text())
    Path("old.json").write_text(json.dumps(data | {"trials": data["trials"][:2]}))
    with pytest.raises(CasewrightError, match="unfinished"):
        compare("old.json", report("P P F"))
