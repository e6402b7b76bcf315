import json
import re

from ingest.making import chat, files_in

from casewright.formats.traces import read_traces
from casewright.ingest.add_cases import Destination
from casewright.ingest.convert_files import suite_from_feedback, suite_from_traces
from casewright.ingest.from_traces import cases_from_runs
from casewright.ingest.trace_case import TraceOptions
from casewright.suites.load import check_suite, load_suite

SMALL_TALK = (
    '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]}'
)


def test_a_broken_line_is_reported_and_the_rest_convert(cli, write):
    write("log.jsonl", chat("Order 7?", task=1) + '{"messages": [\n' + SMALL_TALK)
    listed = json.loads(cli("traces", "log.jsonl", "--json").stdout)
    assert [(t["input"], t["tools"], t["failed"]) for t in listed["traces"]] == [
        ("Order 7?", ["find_order"], False),
        ("Hi", [], False),
    ]
    text = cli("suite", "from-traces", "log.jsonl", "--save", "s.yaml", "--param", "task").stdout
    assert "3 records: 1 converted, 2 skipped" in text and "log.jsonl:2" in text
    assert check_suite("s.yaml").cases[0].params == {"task": 1}
    again = json.loads(
        cli("suite", "from-traces", "log.jsonl", "--into", "s.yaml", "--json").stdout
    )
    assert (again["added"], len(again["already_there"]), again["records"]) == ([], 1, 3)
    assert [skip["line"] for skip in again["skipped"]] == [2, 3]


def test_nothing_to_convert_exits_2_with_the_reasons(cli, write, project):
    write("log.jsonl", SMALL_TALK)
    result = cli("suite", "from-traces", "log.jsonl", "--save", "s.yaml", code=2)
    assert "nothing to expect" in result.stderr and list(files_in(project)) == ["log.jsonl"]


def test_feedback_takes_its_input_from_a_log(cli, write):
    write("log.jsonl", chat("Order 7?", id="run-1"))
    write("f.yaml", "- {feedback_id: 1, run_id: run-1, corrected_output: It is late.}")
    cli("suite", "from-feedback", "f.yaml", "--traces", "log.jsonl", "--save", "s.json")
    [case] = check_suite("s.json").cases
    assert (case.input, case.metadata["rejected_output"]) == ("Order 7?", "It has shipped.")


def test_tool_data_that_is_not_kept_still_gives_away_what_to_mask(write, project):
    account = json.dumps({"last_name": "Okonkwo", "address": "Birkenweg 12", "plan": "gold"})
    log = write("in/log.jsonl", chat("Okonkwo here, at Birkenweg 12.", result=account, id="r"))
    notes = write("in/f.yaml", "- {feedback_id: 1, run_id: r, corrected_output: It is late.}")
    suite_from_traces(log, Destination(save="out/s.yaml"), TraceOptions(snapshot=False))
    suite_from_feedback(notes, Destination(into="out/s.yaml"), traces=log)
    assert load_suite("out/s.yaml").cases[0].input == "[NAME] here, at [ADDRESS]."
    assert b"gold" not in (project / "out/s.yaml").read_bytes()
    written = b"".join(files_in(project / "out").values())
    assert b"Okonkwo" not in written and b"Birkenweg" not in written


def test_sessions_and_samples_come_back_from_disk_unchanged(write):
    lines = [
        chat(f"Grüße {n}", f"t{n % 3}", {"n": 2**70}, session_id=f"s{n % 4}") for n in range(8)
    ]
    log, options = write("log.jsonl", "".join(lines)), TraceOptions(sample=3)
    suite_from_traces(log, Destination(save="s.yaml", mask=False), options)
    expected = cases_from_runs((found.trace for found in read_traces([log])), options).cases
    assert [len(case.turns) for case in expected] == [2, 2, 2]
    written = load_suite("s.yaml").cases
    assert [c.replace(source=None) for c in written] == [c.replace(source=None) for c in expected]


def test_the_agenticlens_example_gives_its_cases_and_skips(data):
    folder = data / "agenticlens" / "suites"
    runs, log = folder / "inputs" / "traces", folder / "artifacts" / "build-log.json"
    traces = suite_from_traces(runs, Destination(save="s.yaml"), TraceOptions(latency_margin=1.5))
    feedback = suite_from_feedback(
        folder / "inputs" / "feedback.json", Destination(into="s.yaml"), traces=runs
    )
    for result, key in ((traces, "skipped_traces"), (feedback, "skipped_feedback")):
        theirs = [skip["source_id"] for skip in json.loads(log.read_text())[key]]
        assert [skip.source_id for skip in result.ledger.skipped] == theirs
    stored = json.loads((folder / "store" / "support-regression" / "1.0.0.json").read_text())
    theirs = {case["id"]: case for case in stored["suite"]["cases"]}
    names = {"required_tools": "tools", "required_tool_order": "tool_order"}
    names |= {"expected_output": "equals"} | {n: n for n in ("max_latency_ms", "max_cost_usd")}
    cases = check_suite("s.yaml").cases
    assert len(cases) == 4
    for case in cases:
        their = theirs[case.id]
        shared = {name: given for name, given in case.expect.items() if name != "replied"}
        assert shared == {ours: their[name] for name, ours in names.items() if their[name]}
        assert (case.title, case.tags) == (their["name"], their["tags"])
        assert case.domain == their["metadata"]["domain"]


def test_real_conversations_convert_and_leave_their_personal_data_behind(data, project):
    log = data / "tau" / "airline_chat_logs.jsonl"
    result = suite_from_traces(log, Destination(save="s.yaml"), TraceOptions(params=["task_id"]))
    lines = log.read_text().splitlines()
    assert result.ledger.records == len(lines) == 200
    assert len(result.added.added) == sum('"tool_calls": [' in line for line in lines)
    assert all(case.snapshot for case in check_suite("s.yaml").cases)
    private = set(re.findall(r'\\"(?:email|address1|dob)\\": ?\\"([^\\]+)', "".join(lines)))
    written = b"".join(files_in(project).values()).decode()
    assert len(private) > 100 and not [value for value in private if value in written]


def test_every_sample_export_gives_a_suite_that_opens(data):
    paths = [path for path in (data / "traces").iterdir() if path.is_dir()]
    options = TraceOptions(include_output=True, keep_failed=True)
    result = suite_from_traces(paths, Destination(save="s.yaml"), options)
    assert len(check_suite("s.yaml").cases) == len(result.added.added) > 40
    assert not [skip for skip in result.ledger.skipped if "its own trace" in skip.reason]
