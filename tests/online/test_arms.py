import importlib.util
import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from model_server import ModelServer
from scipy import stats

import casewright
from casewright import CasewrightError, Suite, compare_arms
from casewright.cli.main import dispatch
from casewright.stats.two_samples import difference_interval, split_chance

SUITE = Suite(
    name="s",
    expect={"not_contains": ["sorry"]},
    cases=[{"id": "a", "input": "q", "expect": {"equals": "never applied to traffic"}}],
)


def serve(act=lambda arm, n, request: None, users=range(120), turns=1, arms=("a", "b"), name="e"):
    """Real traces. `act` may change a request, whose answer is otherwise fine."""
    for n in users:
        for turn in range(turns):
            with (
                suppress(RuntimeError),
                casewright.trace(input=f"{turn}, ana@shop.com", session_id=n, to="t") as request,
            ):
                request.output = "done"
                act(casewright.assign(name, n, arms), n, request)


def failing(bad, every=2):
    def act(arm, n, request):
        if arm == bad and n % every == 0:
            request.output = "sorry"

    return act


def compared(old="a", new="b", **options):
    return compare_arms(old, new, **{"traces": "t", "suite": SUITE} | options)


def edit(change):
    """Rewrite the traces. `change` takes one and its arm, and drops it by returning False."""
    (file,) = Path("t").glob("*.jsonl")
    traces = list(map(json.loads, file.read_text().splitlines()))
    arms = [trace["metadata"]["casewright_arms"]["e"]["arm"] for trace in traces]
    kept = [t for t, arm in zip(traces, arms, strict=True) if change(t, arm) is not False]
    file.write_text("".join(f"{json.dumps(trace)}\n" for trace in kept))


def changes(result):
    return {m.metric: m.change for m in result.metrics if m.metric != "latency_ms"}


def test_a_worse_arm_is_found_either_way_round():
    serve(failing("b"))
    result = compared()
    assert (result.verdict, result.exit_code, result.warnings) == ("regressed", 1, [])
    assert result.interval[0] < -0.5 < result.interval[1] < 0
    assert result.old.sessions + result.new.sessions == 120
    assert (compared("b", "a").verdict, compared("b", "a").delta) == ("improved", -result.delta)


def test_equal_arms_say_what_could_still_be_lost():
    serve()
    result = compared()
    assert (result.verdict, result.delta) == ("no_regression", 0)
    assert result.interval[0] < -0.03 and "could still be" in result.reasons[0]


def test_more_turns_and_overlapping_exports_add_no_certainty():
    serve(failing("b", 15))
    once = compared()
    shutil.rmtree("t")
    serve(failing("b", 15), turns=5)
    shutil.copytree("t", "again")
    often = compared(traces=["t", "again"])
    assert (often.interval, often.new) == (once.interval, once.new)
    assert often.warnings == ["left out 600 copies of other traces"]


def test_a_user_with_several_conversations_counts_once_and_each_is_scored_whole():
    serve(turns=4)
    limit = Suite(name="s", expect={"max_turns": 2})
    assert compared(suite=limit).metrics[0].new == 0
    edit(lambda t, arm: t.update(session_id=f"{t['session_id']}-{t['turns'][0]['input'] < '2'}"))
    result = compared(suite=limit)
    assert (result.metrics[0].new, result.old.sessions + result.new.sessions) == (1, 120)


def test_a_crash_fails_its_session_whatever_the_checks():
    def act(arm, n, request):
        if arm == "b" and n % 2:
            raise RuntimeError

    serve(act)
    assert compared().verdict == compared(suite=None).verdict == "regressed"
    assert "only `no_error`" in compared(suite=None).warnings[0]


def test_crashing_where_the_other_arm_fails_is_no_gain():
    def act(arm, n, request):
        failing("a")(arm, n, request)
        if arm == "b" and n % 2 == 0:
            raise RuntimeError

    serve(act)
    assert compared().verdict == "no_regression"


def test_feedback_outweighs_a_gain_in_the_checks():
    def act(arm, n, request):
        failing("a")(arm, n, request)
        if n % 3:
            request.score("thumbs", arm == "a")

    serve(act)
    result = compared()
    assert (result.verdict, changes(result)["pass_rate"]) == ("regressed", "better")
    assert changes(result)["feedback.thumbs"] == "worse"


@pytest.mark.parametrize("score", ["toxicity", "thumbs_down"])
def test_a_score_is_not_taken_for_praise_unless_it_is_known_to_be(score):
    serve(lambda arm, n, request: request.score(score, arm == "b"))
    assert compared().verdict == "inconclusive" and f"--better {score}=" in compared().reasons[0]
    assert compared(better={score: "lower"}).verdict == "regressed"
    assert compared(better={score: "higher"}).verdict == "improved"


def test_feedback_that_came_later_is_joined_by_the_traces_id(write):
    records = [{"trace_id": "elsewhere", "score": 1}]

    def act(arm, n, request):
        records.append({"trace_id": request.id, "rating": "positive" if arm == "a" else "negative"})

    def file(records):
        return write("f.json", json.dumps([r | {"feedback_id": n} for n, r in enumerate(records)]))

    serve(act)
    result = compared(feedback=file(records))
    assert changes(result)["feedback"] == "worse" and "1 feedback record" in result.warnings[0]
    assert compared(feedback=file(records[:1])).exit_code == 3


def test_an_arm_that_loses_its_failures_is_not_an_improvement():
    serve(lambda arm, n, request: failing(arm)(arm, n, request), range(400))
    edit(lambda trace, arm: arm == "a" or trace["turns"][0]["output"] == "done")
    result = compared()
    assert (result.verdict, changes(result)["pass_rate"]) == ("inconclusive", "better")
    assert "do not fit their weights" in result.warnings[0] and result.split_p_value < 0.001


def test_unequal_weights_and_a_third_arm_fit():
    serve(users=range(400), arms={"a": 70, "b": 10, "c": 20})
    result = compared()
    assert (result.new.expected_share, result.warnings, result.exit_code) == (0.125, [], 0)


def test_what_cannot_be_judged_is_never_a_pass():
    serve()
    steps = SUITE.replace(expect=SUITE.expect | {"max_steps": 3})
    result = compared(suite=steps)
    assert result.exit_code == 3 and "--without max_steps" in result.warnings[0]
    assert compared(suite=steps, without=["max_steps"]).exit_code == 0
    edit(lambda t, arm: t["turns"][0].update(answered=arm == "a" or t["session_id"][-1] > "1"))
    assert compared().exit_code == 3 and compared().old.unjudged == 0


def test_a_check_that_raises_is_explained_without_personal_data(write):
    serve()
    write(
        "raising_checks.py",
        """
        import casewright

        @casewright.check
        def fussy(trace, *, value: bool):
            raise ValueError(trace.input)
        """,
    )
    suite = write("s.yaml", "name: s\nimports: [raising_checks]\nexpect: {fussy: true}\ncases: []")
    (warning,) = compared(suite=suite).warnings
    assert "raised ValueError" in warning and "ana@" not in warning


def test_a_judge_scores_each_conversation_but_not_before_there_are_enough(monkeypatch):
    pytest.importorskip("pydantic_ai")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def verdict(body):
        return json.dumps({"verdict": "fail" if "sorry" in json.dumps(body) else "pass"})

    with ModelServer(verdict) as server:
        judge = {"model": "scripted", "base_url": server.openai_url}
        suite = Suite(name="s", judge=judge, expect={"assertions": ["It helps"]})
        serve(failing("b", 1), users=range(20))
        with pytest.raises(CasewrightError, match="too few sessions"):
            compared(suite=suite)
        assert not server.requests
        serve(failing("b", 1), users=range(20, 70))
        assert changes(compared(suite=suite))["score.assertions"] == "worse"


def test_two_halves_of_one_real_agents_logs_do_not_differ(data, write):
    lines = (data / "tau/airline_chat_logs.jsonl").read_text(encoding="utf-8").splitlines()
    random.Random(0).shuffle(lines)
    old, new = (write(f"{half}.jsonl", "\n".join(lines[half::2])) for half in (0, 1))
    expect = {"forbidden_tools": ["transfer_to_human_agents"], "max_turns": 8}
    result = compare_arms(old, new, suite=Suite(name="s", expect=expect), weights=(1, 1))
    assert (result.verdict, result.new.sessions) == ("no_regression", 100)
    assert 0.1 < result.metrics[0].new < 0.9


def test_changed_weights_are_refused_until_a_period_is_chosen():
    serve(arms={"a": 9, "b": 1})
    edit(lambda trace, arm: trace.update(started_at="2020-01-01T00:00:00+00:00"))
    serve(users=range(200, 300))
    with pytest.raises(CasewrightError, match=r"10\.0% from 2020-01-01.*50\.0% from"):
        compared()
    result = compared(since="2021-01-01")
    assert result.old.sessions + result.new.sessions == 100


def test_one_of_several_experiments_is_found_by_its_arms_or_name():
    serve(failing("b"))
    serve(arms=["a", "y"], name="other")
    assert (compared().experiment, compared().exit_code) == ("e", 1)
    serve(name="twin")
    with pytest.raises(CasewrightError, match=r"`experiment=...` from e \(a, b\), twin"):
        compared()
    assert compared(experiment="twin").exit_code == 0


def test_broken_records_are_named_and_many_rule_out_a_pass():
    serve()
    (file,) = Path("t").glob("*.jsonl")
    odd = json.dumps({"casewright_trace": 1, "metadata": {"casewright_arms": {"e": {"arm": 5}}}})
    file.write_text(f"{file.read_text()}{odd}\n")
    result = compared()
    assert result.exit_code == 0 and f"{file.name}:121" in result.warnings[0]
    file.write_text(file.read_text() + '{"casewright_trace": 1, "tur\n' * 10)
    assert compared().exit_code == 3


def chats(write, name, replies):
    logs = (
        [{"role": "user", "content": f"{name} {n}"}, {"role": "assistant", "content": reply}]
        for n, reply in enumerate(replies)
    )
    return write(name, "\n".join(json.dumps({"messages": log}) for log in logs))


def test_another_tracers_arms_come_in_files_of_their_own(write):
    old, new = chats(write, "a.jsonl", ["ok"] * 90), chats(write, "b.jsonl", ["ok"] * 30)
    assert "were not checked" in compare_arms(old, new, suite=SUITE).warnings[-1]
    assert compare_arms(old, new, suite=SUITE, weights=(3, 1)).exit_code == 0
    assert compare_arms(old, new, suite=SUITE, weights=(1, 1)).exit_code == 3
    assert compare_arms(old, chats(write, "c.jsonl", ["sorry"] * 30), suite=SUITE).exit_code == 1
    with pytest.raises(CasewrightError, match="the same sessions"):
        compare_arms(old, shutil.copy(old, "copy.jsonl"), suite=SUITE)


def test_users_who_meet_the_same_fault_in_a_log_with_no_ids_each_count(write):
    old, new = chats(write, "a.jsonl", ["ok"] * 200), chats(write, "b.jsonl", ["ok"] * 100)
    said = [{"role": "user", "content": "Refund"}, {"role": "assistant", "content": "sorry"}]
    new.write_text(new.read_text() + f"\n{json.dumps({'messages': said})}" * 100)
    result = compare_arms(old, new, suite=SUITE)
    assert (result.verdict, result.new.sessions) == ("regressed", 200)


def test_many_guesses_at_what_is_a_copy_rule_out_a_pass(write):
    old = chats(write, "a.jsonl", ["ok"] * 200)
    monday = chats(write, "b/monday.jsonl", ["ok"] * 199 + ["sorry"])
    assert compare_arms(old, "b", suite=SUITE).exit_code == 0
    write("b/tuesday.jsonl", "\n".join(monday.read_text().splitlines()[-1:] * 100))
    assert compare_arms(old, "b", suite=SUITE).exit_code == 3


def test_a_reason_is_masked_by_the_suites_own_rules(write):
    write(
        "quoting_checks.py",
        """
        import casewright

        @casewright.check
        def quoting(trace):
            raise ValueError(trace.output)
        """,
    )
    serve(lambda arm, n, request: setattr(request, "output", "For MBR-77123"))
    rules = {"patterns": {"member": r"MBR-\d+"}}
    suite = Suite(name="s", imports=["quoting_checks"], expect={"quoting": True}, masking=rules)
    assert "For [MEMBER]" in compared(suite=suite).warnings[0]


@pytest.mark.parametrize(
    ("traffic", "options", "message"),
    [
        (lambda: None, {}, "no such file or folder"),
        (lambda: Path("t").mkdir(), {}, "no traces"),
        (lambda: serve(users=[None]), {}, "no trace is stamped"),
        (lambda: serve(arms={"a": 1, "b": 0}), {}, "no traces of the arm 'b'.*only 'a'"),
        (lambda: serve(arms=["a", "bb"]), {}, "did you mean 'bb'"),
        (lambda: serve(users=range(30)), {}, "too few sessions.*needs 20; let the test run"),
        (lambda: serve(users=range(2), turns=60), {}, "too few sessions|only '.' has"),
        (serve, {"new": "a"}, "two different arms"),
        (serve, {"experiment": "f"}, "no trace is from the experiment 'f'"),
        (serve, {"until": "2001-01-01"}, "chosen period"),
        (serve, {"without": ["not_contain"]}, "did you mean 'not_contains'"),
        (serve, {"better": {"x": "higher"}}, "no trace has the score 'x'"),
        (serve, {"better": {"x": "up"}}, "SCORE=higher"),
        (serve, {"weights": (1, 1)}, "cannot go with `traces="),
        (serve, {"traces": ()}, "say where the traces are"),
        (serve, {"traces": (), "old": "t", "weights": (1, -1)}, "`weights=...` takes"),
        (serve, {"suite": Suite(name="s", expect={"assertions": ["Is kind"]})}, "needs a judge"),
    ],
)
def test_bad_input_says_which_and_what_to_do(traffic, options, message):
    traffic()
    with pytest.raises(CasewrightError, match=message):
        compared(**options)


def test_the_command_with_the_users_own_check(cli, write, capsys):
    def act(arm, n, request):
        failing("b")(arm, n, request)
        request.score("\x1b[2Jodd", 1)

    serve(act)
    write(
        "arm_checks.py",
        """
        import casewright

        @casewright.check
        def cheerful(trace, *, value: bool):
            print("checking")
            return casewright.Verdict(trace.output != "sorry", trace.input)
        """,
    )
    write("s.yaml", "name: s\nimports: [arm_checks]\nexpect: {cheerful: true}\ncases: []\n")
    line = ["compare", "a", "b", "--traces", "t", "--suite", "s.yaml"]
    out = cli(*line, "--json", code=1).stdout
    data = json.loads(out)
    assert data["verdict"] == "regressed" and "ana@" not in out
    assert data["interval"][0] < data["delta"] < data["interval"][1]
    assert dispatch(line) == 1
    out = capsys.readouterr().out
    assert "Score: cheerful" in out and "The new arm is worse" in out and "\x1b[2J" not in out
    assert dispatch(["compare", "a", "b", "--since", "2020-01-01"]) == 2


def test_with_equal_groups_the_interval_holds_welchs_and_the_split_test_is_scipys():
    old, new = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 200))
    welch = stats.ttest_ind(new, old, equal_var=False).confidence_interval()
    assert difference_interval(old, new, 0.05, bounded=False) == pytest.approx(welch, abs=0.005)
    assert split_chance(40, 60, 0.5) == pytest.approx(stats.binomtest(60, 100).pvalue)


def test_a_small_arm_of_long_tailed_values_raises_few_false_alarms():
    rng = np.random.default_rng(0)
    found = (
        difference_interval(*np.split(rng.lognormal(0, 1.5, 525), [500]), 0.05, bounded=False)
        for _ in range(1000)
    )
    assert sum(not low <= 0 <= high for low, high in found) <= 50


def test_simulated_traffic_meets_its_target_and_agrees_with_the_whole_command(repository):
    spec = importlib.util.spec_from_file_location("b", repository / "benchmarks/experiments.py")
    simulation = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(simulation)
    assert simulation.measure(simulation.Cell(100), 200, whole_runs=2)["different"] <= 0.05
    assert simulation.measure(simulation.Cell(200, failing=(0.2, 0.5)), 40)["regressed"] >= 0.8
