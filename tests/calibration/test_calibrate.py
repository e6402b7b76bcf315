import json
from contextlib import ExitStack

import pytest
from model_server import ModelServer

from casewright import (
    CasewrightError,
    Suite,
    add_label,
    calibrate,
    evaluate,
    load_labels,
    save_report,
)
from casewright.cli.main import dispatch
from casewright.formats.kinds import is_output

#: The answer, the person's verdict, and the score that the scripted judge gives it.
ANSWERS = [("a", True, 0.9), ("b", True, 0.8), ("c", False, 0.6), ("d", False, 0.1)]


@pytest.fixture
def judge():
    """Starts a model that scores `answer-X` as ANSWERS says, and talks nonsense otherwise."""
    pytest.importorskip("pydantic_ai")

    def reply(body):
        shown = json.dumps(body["messages"][-1])
        for name, _, score in ANSWERS:
            if f"answer-{name}" in shown:
                verdict = "pass" if score > 0.5 else "fail"
                return json.dumps({"reason": "So", "verdict": verdict, "score": score})
        return "Looks fine to me."

    def start(name="scripted"):
        server = servers.enter_context(ModelServer(reply))
        return {"model": name, "base_url": server.openai_url}

    with ExitStack() as servers:
        yield start


@pytest.fixture
def labels(write):
    def labels(*more, **keys):
        records = [
            {"id": id, "input": "Q", "output": f"answer-{id}", "reference": "R", "passed": passed}
            for id, passed, _ in ANSWERS
        ]
        data = {"format": 1, "name": "gold", "version": "1", "records": [*records, *more]} | keys
        return write("gold.json", json.dumps(data))

    return labels


def report_of(judge, expect=None, **outputs):
    cases = [{"id": id, "input": "Q", "expect": expect or {"answer": "R"}} for id, *_ in ANSWERS]
    suite = Suite(name="shop", version="1", judge=judge, cases=cases)
    samples = [{"case_id": id, "output": outputs.get(id, f"answer-{id}")} for id, *_ in ANSWERS]
    return suite, evaluate(suite, samples, run_history=False)


def test_a_judge_is_asked_and_its_disagreements_are_shown(labels, judge, capsys, project):
    command = ["calibrate", str(labels()), "--judge", "scripted", "--base-url", judge()["base_url"]]
    assert dispatch([*command, "--save", "result.json", "--tune-threshold", "best.json"]) == 0
    out, err = capsys.readouterr()
    for line in (
        "FALSE PASS c, scored 0.60",
        "75.0% of 4",
        "Kappa         0.50",
        "1 of 2 labelled",
    ):
        assert line in out
    assert "label 30 or more" in err
    assert json.loads((project / "best.json").read_text())["threshold"] == 0.8
    for name, kind in (("result.json", "calibration"), ("best.json", "threshold")):
        assert [k for k in ("calibration", "threshold") if is_output(project / name, k)] == [kind]
    saved = json.loads((project / "result.json").read_text())
    assert "scripted" in saved["judge"] and "prompts" in saved["judge"]
    assert dispatch([*command, "--max-false-pass-rate", "0.1"]) == 1
    assert dispatch([*command, "--min-agreement", "1"]) == 1
    assert dispatch([*command, "--min-agreement", "1", "--threshold", "0.8"]) == 0


def test_a_record_that_the_judge_fails_on_is_no_agreement_and_no_green(labels, judge):
    odd = {"id": "odd", "output": "?", "reference": "R", "passed": False}
    result = calibrate(labels(odd, {"id": "new", "output": "answer-a"}), judge=judge())
    assert (result.sample_count, result.exit_code) == (4, 3)
    assert [(f.id, "Looks fine" in f.reason) for f in result.unjudged] == [("odd", True)]
    assert "no label: new" in result.warnings[0].replace("'", "")


def test_a_limit_on_false_passes_needs_a_wrong_answer_to_measure(write):
    row = {"output": "x", "passed": True, "judged": {"passed": True}}
    result = calibrate(write("l.jsonl", json.dumps(row)), max_false_pass_rate=0.1)
    assert result.exit_code == 1


def test_verdicts_come_from_a_report_only_if_it_has_the_labelled_answer(labels, judge):
    _, report = report_of(judge())
    result = calibrate(labels(), report=report)
    assert (result.agreement_rate, result.judge) == (0.75, report.run.judge)
    with pytest.raises(CasewrightError, match="another answer"):
        calibrate(labels(), report=report_of(judge(), c="answer-d")[1])


def test_masking_does_not_let_a_label_pass_for_one_on_another_answer(labels, judge):
    path = labels()
    path.write_text(path.read_text().replace("answer-c", "answer-c [1], to ana@shop.com."))
    save_report(report_of(judge(), c="answer-c [1], to ana@shop.com.")[1], "same.json")
    assert calibrate(path, report="same.json").agreement_rate == 0.75
    save_report(report_of(judge(), c="answer-d [1], to ana@shop.com.")[1], "other.json")
    with pytest.raises(CasewrightError, match="another answer"):
        calibrate(path, report="other.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, None),
        ({"suite_version": "2"}, "the labels are for shop 2"),
        ({"labels": [{"case_id": "a", "passed": True}]}, "have no label"),
        ({"labels": [{"case_id": "a", "passed": True}] * 2}, "here twice"),
        ({"labels": [{"case_id": "a", "passed": "yes"}]}, "passed"),
    ],
)
def test_agenticlens_reference_labels(write, judge, change, message):
    given = [{"case_id": id, "passed": passed} for id, passed, _ in ANSWERS]
    data = {"name": "g", "version": "1", "suite_name": "shop", "suite_version": "1"}
    path = write("labels.json", json.dumps(data | {"labels": given} | change))
    _, report = report_of(judge())
    if message:
        with pytest.raises(CasewrightError, match=message):
            calibrate(path, report=report)
    else:
        assert [f.id for f in calibrate(path, report=report).disagreements] == ["c"]


def test_a_report_that_agentic_evals_wrote(data, write):
    path = data / "agentic-evals" / "report-contract" / "judged-live-report.json"
    report = json.loads(path.read_text(encoding="utf-8"))
    verdicts = {
        case["case_id"]: score["passed"]
        for case in report["cases"]
        for score in case["scores"]
        if score["evaluator_type"] == "llm_judge" and score["metadata"].get("judge_status") == "ok"
    }
    rows = [{"id": id, "passed": passed} for id, passed in verdicts.items()]
    result = calibrate(write("l.json", json.dumps(rows)), report=path)
    assert (result.sample_count, result.agreement_rate) == (len(verdicts), 1)


@pytest.mark.parametrize("expect", [{"answer": "R"}, {"assertions": ["Is brief", "Is kind"]}])
def test_a_label_on_a_result_can_be_put_to_another_judge(judge, expect):
    suite, report = report_of(judge(), expect)
    for trial in report.trials:
        last = len(trial.checks) - 1
        add_label("gold.yaml", report, trial, last, agrees=True, suite=suite)
    add_label("gold.yaml", report, report.trials[2], last, agrees=False, suite=suite, notes="No")
    assert [record.passed for record in load_labels("gold.yaml").records] == [1, 1, 0, 0]
    assert "Is brief" not in str(load_labels("gold.yaml").records[0].expect)
    recorded, asked = calibrate("gold.yaml"), calibrate("gold.yaml", judge=judge("other"))
    assert recorded.agreement_rate == asked.agreement_rate == 0.75
    assert recorded.judge == report.run.judge != asked.judge


def test_two_judges_verdicts_are_never_pooled(judge):
    for name in ("one", "other"):
        _, report = report_of(judge(name))
        add_label("gold.yaml", report, report.trials[name == "one"], 0, agrees=True)
    with pytest.raises(CasewrightError, match="verdicts from 2 judges"):
        calibrate("gold.yaml")


def test_saved_results_and_labels_are_masked(labels, judge, project):
    private = "answer-a, for ana.silva@shop.test"
    record = {"id": "e", "output": private, "reference": "R", "passed": False}
    calibrate(labels(record), judge=judge(), save="result.json")
    suite, report = report_of(judge(), a=private)
    add_label("gold.yaml", report, report.trials[0], 0, agrees=True, suite=suite)
    for name in ("result.json", "gold.yaml"):
        assert "answer-a, for" in (text := (project / name).read_text())
        assert "ana.silva" not in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no judge to measure"),
        (["--save", "gold.json"], "already in use"),
        (["--split", "test"], "labels split"),
        (["--check", "answr"], "answer"),
        (["--threshold", "nan"], "from 0 to 1"),
        (["--base-url", "http://127.0.0.1:1"], "give --judge"),
    ],
)
def test_mistakes_exit_2_and_leave_the_labels_alone(labels, capsys, flags, message):
    before = (path := labels()).read_bytes()
    assert dispatch(["calibrate", "gold.json", *flags]) == 2
    assert message in capsys.readouterr().err
    assert path.read_bytes() == before
