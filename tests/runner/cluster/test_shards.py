import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import casewright
from casewright import CasewrightError, RunStore, Selection, Suite, evaluate, merge, run_suite

INLINE = {"isolation": "inline"}


def shards(path, of, **options):
    return [run_suite(path, shard=f"{n + 1}/{of}", **INLINE, **options) for n in range(of)]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=9).filter(any), st.data())
def test_merged_shards_are_the_whole_run(answers, data):
    """A case with no answers is disabled."""
    cases = [{"id": f"c{n}", "input": "q", "disabled": not k} for n, k in enumerate(answers)]
    suite = Suite(name="s", expect={"equals": 0}, cases=cases)
    samples = [{"case_id": f"c{n}", "output": r} for n, k in enumerate(answers) for r in range(k)]
    of = data.draw(st.integers(1, sum(map(bool, answers))))
    parts = [evaluate(suite, samples, shard=f"{n + 1}/{of}", run_history=False) for n in range(of)]
    merged = merge(data.draw(st.permutations(parts)), run_history=False)
    whole = evaluate(suite, samples, run_history=False)
    assert (merged.trials, merged.exit_code) == (whole.trials, whole.exit_code)
    assert merged.complete and merged.run.warnings == []


def test_a_matrix_from_the_command_line(suite, cli, verdicts):
    path = suite("a", "raise", "ana@shop.test", repetitions=2)
    for n, code in ((1, 0), (2, 1)):
        result = cli("run", path, "--shard", f"{n}/2", "--save", f"{n}.json", code=code)
        assert f"only shard {n}/2" in result.stderr
    cli("merge", "2.json", "1.json", "--save", "all.json", "--junit", "all.xml", code=1)
    run_suite(path, save="whole.json")
    merged, whole = map(casewright.load_report, ("all.json", "whole.json"))
    assert verdicts(merged) == verdicts(whole) == verdicts(RunStore().report(merged.run.id))
    assert "c1" in Path("all.xml").read_text()
    assert casewright.gate(merged, baseline=whole, min_pass_rate=0.6).results[0].outcome == "held"
    assert "1 shard is missing: 2/2" in cli("merge", "1.json", code=2).stderr


def test_a_lone_shard_never_stands_for_the_suite(suite):
    path = suite("a", "b")
    whole, parts = run_suite(path, **INLINE), shards(path, 2)
    lone = parts[0]
    assert lone.exit_code == 0
    for options in ({}, {"min_pass_rate": 0}, {"baseline": whole, "allow_removed": True}):
        result = casewright.gate(lone, **options)
        assert result.exit_code == 1 and "shard 1/2" in result.reasons[0]
    for misuse in (
        lambda: casewright.compare(whole, lone),
        lambda: casewright.compare(lone, whole),
        lambda: casewright.gate(whole, baseline=lone),
        lambda: run_suite(path, baseline=lone.run.name),
        lambda: RunStore().set_baseline(lone.run.id),
    ):
        with pytest.raises(CasewrightError, match="shard 1/2"):
            misuse()
    assert evaluate(path, lone).exit_code == 3
    RunStore().set_baseline(merge([part.run.id for part in parts], name="joined").run.id)
    assert RunStore().baseline("s").run.name == "joined"


def test_shards_that_do_not_make_one_run_are_refused(suite):
    path = suite("a", "b", "c")
    one, two = shards(path, 2)

    def second(**options):
        return run_suite(path, **{"shard": "2/2", **INLINE, **options})

    refusals = {
        "1 shard is missing: 2/2": [one],
        "shard 2/2 is given more than once": [one, two, second()],
        "is not a shard": [one, two, second(shard=None)],
        "one of 3 shards, not of 2": [one, second(shard="2/3")],
        "is unfinished": [one, two.replace(run=two.run.replace(complete=False))],
        "unfinished, with 1 of 2": [one.replace(trials=one.trials[:1]), two],
        "do not hold the trials": [one, two.replace(trials=one.trials[:1])],
        "its model is 'other'": [one, second(model="other")],
        "its git commit": [one, two.replace(run=two.run.replace(git_sha="abc"))],
        "its number of repetitions": [one, second(repetitions=2)],
        "its selection of cases": [one, second(select=Selection(cases=["c0", "c1"]))],
        "the suite was changed": [one, shards(suite("a", "b", "d"), 2)[1]],
        "its suite is 'other'": [one, shards(suite("a", "b", "c", name="other"), 2)[1]],
        "no shards": [],
    }
    stored = len(RunStore().runs())
    for message, parts in refusals.items():
        with pytest.raises(CasewrightError, match=message):
            merge(parts, save="all.json")
    assert len(RunStore().runs()) == stored and not Path("all.json").exists()


def test_what_cannot_be_sharded_is_refused(suite):
    path = suite("a", "b", {"input": "c", "disabled": True})
    for spelling in ("0/2", "3/2", "1", "", "1/0", "a/b", "-1/2", "1/" + "9" * 5000):
        with pytest.raises(CasewrightError, match="does not name a shard"):
            run_suite(path, shard=spelling)
    with pytest.raises(CasewrightError, match="2 cases cannot fill 3 shards"):
        run_suite(path, shard="1/3")
    for options in ({"baseline": True}, {"rerun": ["failed"]}):
        with pytest.raises(CasewrightError, match="cannot go with"):
            run_suite(path, shard="1/2", **options)


def test_a_shard_resumes_as_that_shard_with_its_rate_limit(suite):
    def interrupt(*progress):
        raise KeyboardInterrupt

    path = suite(*"abcdef", concurrency=1)
    for shard in ("1/2", "2/2"):
        with pytest.raises(KeyboardInterrupt):
            run_suite(path, shard=shard, progress=interrupt, requests_per_minute=9000, **INLINE)
    parts = [run_suite(path, resume=True, shard=shard, **INLINE) for shard in ("1/2", None)]
    assert parts[1].run.requests_per_minute == 9000
    assert [trial.output[-1] for trial in merge(parts).trials] == list("abcdef")


def test_merging_never_overwrites_a_shard(suite):
    run_suite(suite("a"), shard="1/1", save="1.json", **INLINE)
    with pytest.raises(CasewrightError, match="would overwrite this input"):
        merge(["1.json"], save="1.json")
    assert json.loads(Path("1.json").read_text())["run"]["shard"]["of"] == 1
