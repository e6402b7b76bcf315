import json
from pathlib import Path

import pytest

from casewright import CasewrightError, Suite, evaluate, export_labels, load_labels, split_labels
from casewright.cli.main import dispatch

TABLE = "Question,Answer,Reference,Label\nHow much?,€42,€42,yes\nWhen?,May,June,No\nWho?,Me,Me,\n"


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode(),
        f"Week 3's review,,,\n\n{TABLE}".encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", ";").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_spreadsheet_as_people_save_it(project, saved):
    (project / "labels.csv").write_bytes(saved)
    assert [
        (r.input, r.output, r.reference, r.passed) for r in load_labels("labels.csv").records
    ] == [
        ("How much?", "€42", ["€42"], True),
        ("When?", "May", ["June"], False),
        ("Who?", "Me", ["Me"], None),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", TABLE.replace("No", "maybe"), "l.csv:3"),
        ("l.csv", "question,answer\na,b", "no column holds the labels"),
        ("l.csv", TABLE + "a,b,c,yes,e\n", "l.csv:5"),
        ("l.csv", "", "no labelled answers"),
        ("l.jsonl", '{"output": "a", "passed": true}\n{"output": "b"}', "l.jsonl:2"),
        ("l.yaml", "name: g\nrecords:\n- {id: a}\n- {id: a}", "l.yaml:4"),
        ("l.yaml", "name: g\nrecords:\n- {id: a, pased: true}", "passed"),
        ("l.yaml", "name: g\nrecords:\n- {id: a, expect: {equals: 1}}", "no judge decides"),
        ("l.yaml", "format: 2\nname: g\nrecords: []", "format"),
        ("l.yaml", "name: g\ncases: []", "not a labelled set"),
    ],
)
def test_a_mistake_has_its_place(write, capsys, name, text, message):
    write(name, text)
    assert dispatch(["labels", "summary", name]) == 2
    assert message in capsys.readouterr().err


def answers(questions):
    rows = [f"  - {{input: Q{n}, output: {o}, passed: true}}\n" for n in questions for o in "ab"]
    return "# Keep me\nname: gold\nrecords:\n" + "".join(rows)


def test_a_split_keeps_a_questions_answers_together_and_is_stable_as_the_set_grows(write):
    small, large = write("small.yaml", answers(range(20))), write("large.yaml", answers(range(60)))
    assert "+" in split_labels(small, dry_run=True).diff
    assert small.read_text() == answers(range(20))
    split_labels(small), split_labels(large)
    few, many = ([r.split for r in load_labels(path).records] for path in (small, large))
    assert many[:40] == few
    assert many[::2] == many[1::2]
    assert set(many) == {"train", "validation", "test"}
    assert large.read_text().startswith("# Keep me\n")
    assert [r.split for r in split_labels(large, seed=1).labels.records] == many
    assert [r.split for r in split_labels(large, seed=1, overwrite=True).labels.records] != many


def test_another_tools_file_is_never_rewritten(write):
    path = write("labels.csv", TABLE)
    with pytest.raises(CasewrightError, match="only read"):
        split_labels(path)
    split_labels(path, save="labels.yaml")
    assert path.read_text(encoding="utf-8") == TABLE
    assert [r.passed for r in load_labels("labels.yaml").records] == [True, False, None]


def test_an_agenticlens_data_set_is_summarised_and_exported_as_samples(data, write):
    source = data / "agenticlens" / "pitch_demo" / "artifacts" / "samples.json"
    samples = json.loads(source.read_text(encoding="utf-8"))
    sample = (samples["samples"] if isinstance(samples, dict) else samples)[0]
    given = [
        {"score_name": "quality", "expected_value": 0.6, "threshold": 0.7},
        {"score_name": "tone", "expected_verdict": "pass"},
    ]
    record = {key: sample[key] for key in ("case_id", "output", "trace")} | {"labels": given}
    path = write("set.json", json.dumps({"name": "g", "version": "1", "records": [record]}))
    summary = load_labels(path).summary()
    assert (summary["passed"], summary["failed"]) == (1, 1)
    assert summary["checks"] == {"quality": 1, "tone": 1}
    assert len(export_labels(path, "samples.jsonl")) == 1
    tools = [span["tool_name"] for span in sample["trace"]["spans"] if span.get("tool_name")]
    case = {"id": sample["case_id"], "input": "Q", "expect": {"tools": tools}}
    (trial,) = evaluate(Suite(name="s", cases=[case]), "samples.jsonl", run_history=False).trials
    assert (trial.status, trial.trace.output) == ("passed", sample["output"])


def test_an_export_never_overwrites_the_labels(write):
    with pytest.raises(CasewrightError, match="overwrite"):
        export_labels(write("gold.yaml", answers([1])), "gold.yaml")


def test_an_export_is_masked_unless_told_not_to_be(write, cli):
    write("gold.csv", "Question,Answer,Reference,Label\nWho?,Ask ana@posteo.de,Ana,yes\n")
    said = cli("labels", "export", "gold.csv", "--save", "samples.jsonl").stderr
    assert "personal data was masked" in said and "--no-mask" in said
    assert json.loads(Path("samples.jsonl").read_text())["output"].startswith("Ask [EMAIL:")
    plain = cli("labels", "export", "gold.csv", "--no-mask")
    assert "ana@posteo.de" in plain.stdout and not plain.stderr
