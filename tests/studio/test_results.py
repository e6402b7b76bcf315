"""Runs, results, baselines, audits, versions, uploads and settings, over plain HTTP."""

import html
import json
import re
import threading
from pathlib import Path

import httpx
import pytest

from casewright import RunStore, Selection, SuiteStore, load_suite, run_suite
from casewright.core import Call, Case, Suite, Trace, Trial
from casewright.core.environment.state import DataState, RowChange
from casewright.core.report import RunInfo
from casewright.core.trace import TraceTurn
from casewright.runs.acceptance.differences import compare_rows, marked_words
from casewright.runs.run import execute
from casewright.runs.run_setup import suite_info
from casewright.storage.history import writing

AGENT = """
    import json
    from pathlib import Path

    import casewright

    @casewright.tool(kind="read")
    def find_order(order_id):
        return {"price": 20}

    @casewright.tool(kind="read")
    def read_policy(topic):
        return "Ten days."

    @casewright.tool(kind="write")
    def refund(order_id, amount):
        Path("refunded").touch()

    def run(message):
        habits = json.loads(Path("habits.json").read_text())
        order = message.split()[-1]
        price = find_order(order)["price"]
        if habits.get("reads_policy"):
            read_policy("refund")
        refund(order, price - habits.get("fee", 0))
        return habits.get("says", "It is refunded today.")
"""
SUITE = """
    name: desk
    agent: desk_agent:run
    isolation: inline
    stubs: [{tool: find_order, result: {price: 20}}, {tool: refund, result: done}]
    cases:
      - id: case-1a2b  # The usual one.
        title: Kettle refund
        input: Refund A1
        expect:
          equals: It is refunded today.
          effects: [{tool: refund, args: {order_id: A1, amount: 20}}]
      - id: case-3c4d
        title: Toaster refund
        input: Refund B2
        expect:
          effects: [{tool: refund, args: {order_id: B2, amount: 20}}]
"""
FOR_ENGINEERS = re.compile(r"--[a-z]|casewright (suite|run|baseline)|`|case-1a2b|case-3c4d")


def text_of(page):
    main = page.partition("<main")[2].partition("</main>")[0] or page
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def address_in(page, path):
    return html.unescape(re.search(rf'"(/[^"/]*/{path}\?[^"]*)"', page)[1])


class Desk:
    """A studio in this process. It follows the addresses that its pages give."""

    def __init__(self, client, studio):
        self.client, self.studio = client, studio

    def _address(self, path, query):
        if path.startswith("/"):
            return path
        return str(httpx.URL(f"/p/{path}", params={"suite": "desk.yaml"} | query))

    def get(self, path, **query):
        answer = self.client.get(self._address(path, query))
        assert answer.status_code == 200, text_of(answer.text)
        return answer.text

    def post(self, path, code=200, **form):
        answer = self.client.post(self._address(path, {}), data=form)
        assert answer.status_code == code, answer.text
        return answer.json()

    def job(self, path, **form):
        """Start a job, and return the page that it ends on."""
        address = self.post(path, **form)["go"]
        self.studio.activities[-1].job.wait(300)
        onward = re.search(r'data-onward="([^"]*)"', page := self.get(address))
        return self.get(html.unescape(onward[1])) if onward else page

    def upload(self, **files):
        id = ""
        for name, content in files.items():
            query = {"name": f"{name}.csv", "upload": id, "suite": "desk.yaml"}
            sent = self.client.post("/p/upload/file", params=query, content=content).json()
            id = httpx.URL(sent["go"]).params["upload"]
        return id


def run(cases=(), **habits):
    Path("habits.json").write_text(json.dumps(habits))
    return run_suite("desk.yaml", select=Selection(cases=cases))


@pytest.fixture
def desk(project, write):
    pytest.importorskip("starlette")
    from starlette.testclient import TestClient

    from casewright.studio.app import create_app
    from casewright.studio.guards import Access
    from casewright.studio.state import Studio

    write("desk_agent.py", AGENT), write("desk.yaml", SUITE), write("habits.json", "{}")
    studio, access = Studio("lead", SuiteStore("store")), Access(80, prefix="/p")
    origin = "http://127.0.0.1"
    with TestClient(create_app(studio, access), origin, headers={"Origin": origin}) as client:
        client.get(access.address, follow_redirects=False)
        yield Desk(client, studio)


def edit(old, new):
    Path("desk.yaml").write_text(Path("desk.yaml").read_text().replace(old, new, 1))


def test_a_result_marks_what_differs_and_its_answer_can_be_accepted_and_undone(desk):
    before = Path("desk.yaml").read_text()
    run(fee=5, says="It is refunded tomorrow.")
    page = desk.get("result", run=1, id="case-1a2b")
    assert re.findall("<del>(.*?)</del>", page) == ["20", "today"]
    assert re.findall("<ins>(.*?)</ins>", page) == ["15", "tomorrow"]

    accepted = desk.post(address_in(page, "result/accept"))
    assert "Makes exactly these changes" in str(accepted["notes"])
    assert run(["case-1a2b"], says="It is refunded tomorrow.")
    desk.post(address_in(page, "result/accept"), 409)
    desk.post(accepted["undo"])
    assert Path("desk.yaml").read_text() == before


def test_an_accepted_answer_that_was_masked_passes_and_shows_no_difference(desk):
    run(says="Ask maria.keller@gmail.com")
    desk.post(address_in(desk.get("result", run=1, id="case-1a2b"), "result/accept"))
    assert "keller" not in Path("desk.yaml").read_text()
    assert "is asked with the masked" not in desk.get("case", id="case-1a2b")
    assert run(says="Ask maria.keller@gmail.com")
    page = desk.get("result", run=2, id="case-1a2b")
    assert "<del>" not in page and "Expect this answer" not in page
    assert not run(says="Ask jo.keller@gmail.com")
    assert "<del>" in desk.get("result", run=3, id="case-1a2b")


def test_changes_and_cases_go_by_the_words_of_the_form(desk):
    edit("input: Refund B2", "turns: [{input: Refund B2}, {input: Now}]")
    approve(desk)
    edit("{input: Now}", "{input: Now}, {input: Thanks, expect: {contains: [welcome]}}")
    edit(
        "title: Toaster refund", "title: Feedback f7\n    source: {kind: feedback, feedback_id: f7}"
    )
    said = text_of(desk.get("versions"))
    assert "Changed Refund B2" in said
    assert "What the user says: Thanks Mentions: welcome" in said


def test_several_cases_are_accepted_as_they_were_shown(desk):
    before = Path("desk.yaml").read_text()
    run(fee=5)
    start = address_in(desk.get("run", run=1), "accept/start")
    page = desk.job(start, id=["case-1a2b", "case-3c4d"])
    assert "Toaster refund" in text_of(page) and not FOR_ENGINEERS.search(text_of(page))
    assert Path("desk.yaml").read_text() == before

    run(fee=9)
    apply = address_in(page, "accept/apply")
    accepted = desk.post(apply, id=["case-1a2b", "case-3c4d"])
    assert run(fee=5) and not run() and not Path("refunded").exists()
    desk.post(apply, 409, id="case-1a2b")
    desk.post(accepted["undo"])
    assert load_suite("desk.yaml").cases[0].review is None and run()


def test_a_refused_read_gets_a_stub(desk):
    assert not run(reads_policy=True)
    page = desk.get("result", run=1, id="case-1a2b")
    for each in (page, desk.get("run", run=1)):
        assert "read_policy" in each and not FOR_ENGINEERS.search(text_of(each)), text_of(each)
    stub = address_in(page, "result/stub")
    assert desk.post(stub, 422, result="{days: 10")["problems"][0]["field"] == "result"
    desk.post(stub, result="Ten days.")
    desk.post(stub, 409, result="Other")
    assert run(["case-1a2b"], reads_policy=True)


def test_a_refused_read_is_fetched_into_the_snapshot(desk):
    edit("stubs: [{tool: find_order, result: {price: 20}}, ", "stubs: [")
    run_suite("desk.yaml", tools="record")
    Path("refunded").unlink(missing_ok=True)
    failed = run(reads_policy=True)
    page = desk.get("result", run=failed.run.id, id="case-1a2b")
    before = load_suite("desk.yaml").to_data()
    after = desk.job(address_in(page, "result/extend"))
    assert not FOR_ENGINEERS.search(text_of(after)), text_of(after)
    assert run(["case-1a2b"], reads_policy=True) and not Path("refunded").exists()

    desk.post(address_in(after, "undo"))
    undone = text_of(desk.get("result", run=failed.run.id + 1, id="case-1a2b"))
    assert "holds none of what this run fetched" in undone and "Added" not in undone
    assert load_suite("desk.yaml").to_data() == before
    assert run(["case-1a2b"]) and not run(["case-1a2b"], reads_policy=True)


def test_a_run_is_saved_as_a_masked_report(desk):
    run(says="Write to ana@shop.test")
    answer = desk.client.get(address_in(desk.get("run", run=1), "run/report"))
    assert answer.headers["content-disposition"].startswith("attachment")
    assert "Write to" in answer.text and "ana@shop.test" not in answer.text


def test_a_baseline_changes_only_as_it_was_shown(desk):
    run(), run(), run(["case-1a2b"])
    first, second = (address_in(desk.get("run", run=n), "run/baseline") for n in (1, 2))
    desk.post(first)
    desk.post(second, 409)
    clear_first = address_in(desk.get("run", run=1), "run/baseline/clear")
    assert "Set as baseline" not in desk.get("run", run=3)
    desk.post("run/baseline", 422, run=3, seen=1)
    replaced = desk.post(address_in(desk.get("run", run=2), "run/baseline"))
    desk.post(clear_first, 409)
    assert RunStore().baselines()[0].run.id == 2
    desk.post(replaced["undo"])
    assert RunStore().baselines()[0].run.id == 1
    assert "can differ from a run's own" in text_of(desk.get("compare", old=1, new=2))


def test_a_baseline_that_no_longer_fits_does_not_stop_a_run(desk):
    run()
    RunStore().set_baseline(1)
    edit("case-1a2b", "new-1"), edit("case-3c4d", "new-2")
    said = text_of(desk.job("suite/run"))
    assert "2 cases passed" in said and "was not compared with the baseline" in said
    assert not FOR_ENGINEERS.search(said)


def test_a_run_that_is_going_or_was_stopped_says_so(desk):
    info = RunInfo(complete=False, planned=2)
    with writing(RunStore(), suite_info(load_suite("desk.yaml")), info) as writer:
        writer.add(0, Trial(case="case-1a2b", case_hash="h", status="passed"))
        writer.commit()
        assert "Running" in desk.get("runs") and "Unfinished" not in desk.get("runs")
        assert "Running: 1 of 2" in desk.get("run", run=1)
        assert "A run is going on" in desk.get("")
    assert "Unfinished" in desk.get("runs")
    assert "The last run was stopped , with 1 of 2" in text_of(desk.get(""))
    said = text_of(desk.get("run", run=1))
    assert "1 case did not finish Toaster refund" in said and "100%" not in said


def test_a_stopped_run_can_be_finished(desk):
    edit("isolation: inline", "concurrency: 1\nrepetitions: 20")
    stop = threading.Event()
    assert not execute("desk.yaml", {"progress": lambda *_: stop.set()}, stop=stop).complete
    said = text_of(desk.job(resume := address_in(desk.get("run", run=1), "run/resume")))
    assert "2 cases passed" in said and len(RunStore().runs()) == 1
    desk.post(resume, 409)


def test_a_deleted_case_goes_by_what_it_asked(desk):
    run()
    desk.post("cases/delete", id="case-3c4d")
    run()
    said = text_of(desk.get("compare", old=1, new=2))
    assert "“Refund B2”" in said and not FOR_ENGINEERS.search(said)


def test_extra_trials_are_not_counted_as_the_runs_own(desk):
    from casewright.background import tasks

    Path("habits.json").write_text("{}")
    sent, trial = [], Trial(case="a", case_hash="h", status="passed")

    def run_with_an_extra(suite, progress, **options):
        progress(trial, 1, 1), progress(trial.replace(extra=True), 2, 2)
        return run()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("casewright.run_suite", run_with_an_extra)
        tasks.run(lambda _, value: sent.append(value), "desk.yaml", [])
    assert sent[-1] == [1, 1, {"passed": 1, "repeated": 0, "extra": 1}]


def test_an_audit_adds_the_checks_that_it_showed_and_names_tools_that_never_fail(desk):
    before = Path("desk.yaml").read_text()
    run(says="It is refunded today.")
    page = desk.job("audit")
    assert "args:" not in text_of(page)
    assert "find_order Never made to fail" in text_of(page)
    assert not FOR_ENGINEERS.search(text_of(page)), text_of(page)
    run(says="Something else", reads_policy=True)
    assert "There is a newer run" in desk.get("audit")

    fixed = desk.post(fix := address_in(page, "audit/fix"))
    assert Path("desk.yaml").read_text() != before and run()
    desk.post(fix, 409)
    desk.post(fixed["undo"])
    assert [c.review for c in load_suite("desk.yaml").cases] == [None, None]
    desk.post("audit/faults", tool="refund")
    assert load_suite("desk.yaml").cases[-1].faults[0].tool == "refund"


def approve(desk):
    return desk.post(address_in(desk.get("versions"), "versions/approve"))["said"]


def test_each_approval_is_a_new_version_through_reverts_and_renames(desk):
    stale = address_in(desk.get("versions"), "versions/approve")
    assert approve(desk) == "Approved as version 1"
    desk.post(stale, 409)
    edit("today", "now")
    assert approve(desk) == "Approved as version 2"
    edit("refunded now", "refunded today")
    assert approve(desk) == "Approved as version 3"
    desk.post("suite/rename", name="Ru\u0308ckgabe", seen="desk")
    assert approve(desk) == "Approved as version 4"
    assert load_suite("Rückgabe@4", store="store").name == "Rückgabe"
    assert "Kettle refund" in desk.get("version", version="Rückgabe@4")


def test_a_suite_that_states_its_version_can_be_approved_again(desk):
    edit("name: desk", "name: desk\nversion: '1.9'")
    assert approve(desk) == "Approved as version 1.9"
    edit("today", "now")
    assert approve(desk) == "Approved as version 1.10"
    assert load_suite("desk.yaml").version == "1.10"


def test_a_missing_judge_stops_approval_until_one_of_the_projects_is_chosen(desk, write):
    write("casewright.yaml", "defaults: {judge: 'openai:gpt-4o'}")
    edit("equals:", "answer:")
    (problem,) = desk.post(address_in(desk.get("versions"), "versions/approve"), 422)["problems"]
    assert "“Kettle refund”" in problem["text"] and "under Settings" in problem["text"]
    assert not FOR_ENGINEERS.search(problem["text"])

    page = desk.get("settings")
    key = re.search(r'value="(\w+)">openai:gpt-4o', page)[1]
    save = html.unescape(re.search(r'action="([^"]*/settings\?[^"]*)"', page)[1])
    refused = desk.post(save, 422, judge="openai:other", repetitions="0")["problems"]
    assert {problem["field"] for problem in refused} == {"judge", "repetitions"}
    desk.post(save, judge=key, repetitions="1")
    desk.post(save, 409, judge="", repetitions="1")
    assert load_suite("desk.yaml").judge == "openai:gpt-4o"
    assert approve(desk) == "Approved as version 1"


def test_each_spreadsheet_has_its_own_columns_and_a_bad_row_stops_no_other(desk):
    id = desk.upload(
        one="input,contians\nFirst,a\n",
        two="input,contains,max_steps\nSecond,b,2\nBad,c,many\nThird,d,3\nShort\n",
    )
    page = desk.get("upload", upload=id)
    assert '<option value="contains" selected>' in page
    assert "2 rows cannot be read" in page and not FOR_ENGINEERS.search(text_of(page))
    desk.post(options := address_in(page, "upload/options"), 422)
    desk.post(options, **{"file.1.column.1": "contains"})
    save = address_in(desk.get("upload", upload=id), "upload/save")
    desk.post(save, into="desk.yaml", every=3, **{"except": 2})
    added = load_suite("desk.yaml").cases[2:]
    assert [(c.input, c.expect["contains"]) for c in added] == [("First", ["a"]), ("Second", ["b"])]


def test_rows_that_clash_are_skipped_replaced_or_kept_one_by_one(desk):
    edit("cases:\n", "cases:\n  - {id: third, input: Old, expect: {contains: x}}\n")
    before = load_suite("desk.yaml").cases
    rows = "case-1a2b,Skipped,a\ncase-3c4d,Replacing,b\nthird,Beside,c\nnew,New,d\nnew,Twin,e\n"
    id = desk.upload(rows=f"id,input,contains\n{rows}")
    save = address_in(desk.get("upload", upload=id), "upload/save")
    page = desk.get(desk.post(save, into="desk.yaml", every=5)["go"])
    assert load_suite("desk.yaml").cases == before

    choices = {"row.0": "skip", "row.1": "replace", "row.2": "both"}
    saved = desk.post(settle := address_in(page, "upload/settle"), **choices)
    assert saved["said"] == "Added 3 cases, and replaced 1"
    asked = {case.input for case in load_suite("desk.yaml").cases}
    assert asked == {"Old", "Refund A1", "Replacing", "Beside", "New", "Twin"}
    desk.post(settle, 409, **choices)
    desk.post(saved["undo"])
    assert load_suite("desk.yaml").cases == before


def test_a_result_shows_faults_approvals_and_replayed_model_calls(desk):
    turn = TraceTurn.from_data(
        {
            "tool_calls": [Call(name="refund", fault="timeout", error="TimeoutError").to_data()],
            "approvals": [{"tool": "refund", "answer": "no"}],
        }
    )
    data = {"case": "case-1a2b", "case_hash": "h", "status": "failed"}
    trial = Trial.from_data(data | {"model_calls": {"replayed": 2, "live": 0}})
    with writing(RunStore(), suite_info(load_suite("desk.yaml")), RunInfo(complete=True)) as writer:
        writer.add(0, trial.replace(trace=Trace(turns=[turn])))
    said = text_of(desk.get("result", run=1, id="case-1a2b"))
    assert "refund timed out, on purpose" in said and "approve refund : no" in said
    assert "2 answers came from a recording" in said


def test_a_result_marks_changed_rows_and_the_data_at_the_end(desk, write):
    write("shop.json", '{"orders": [{"id": 1, "status": "paid"}, {"id": 2, "status": "new"}]}')
    write(
        "loser.py",
        """
        import json, pathlib, casewright

        def run(message):
            file = pathlib.Path(casewright.data("shop"))
            shop = json.loads(file.read_text())
            shop["orders"][0]["status"] = "lost"
            file.write_text(json.dumps(shop))
            return "Refunded."
        """,
    )
    write(
        "desk.yaml",
        """
        name: desk
        agent: loser:run
        isolation: inline
        data: {shop: shop.json}
        cases:
          - id: a
            input: Refund 1
            expect:
              changes: [{table: orders, changed: {id: 1}, set: {status: refunded}}]
              state:
                - {query: "orders.*.status", rows: [new, closed]}
                - {query: "orders.1.status", equals: new}
        """,
    )
    assert not run()
    page = desk.get("result", run=1, id="a")
    assert re.findall("<del>(.*?)</del>", page) == ["refunded", "closed"], text_of(page)
    assert re.findall("<ins>(.*?)</ins>", page) == ["lost", "lost"]
    assert "As expected orders.1.status" in text_of(page)


def test_changed_rows_are_set_beside_those_expected():
    expected = [
        {"table": "orders", "changed": {"id": 1}, "set": {"status": "refunded"}},
        {"table": "refunds", "added": {"order": 1}},
    ]
    case = Case(id="a", input="Refund", expect={"changes": expected})
    row = {"id": 1, "status": "paid"}
    changes = [
        RowChange(table="orders", key=["id"], before=row, after=row | {"status": "lost"}),
        RowChange(table="users", key=["id"], before={"id": 7}),
    ]
    trace = Trace(data=[DataState(name="shop", changes=changes)])
    different, extra, missing = compare_rows(Suite(name="any"), case, trace)
    assert (different.kind, extra.kind, missing.kind) == ("different", "extra", "missing")
    assert [tuple(v) for v in different.values if v.differs] == [
        ("status", "refunded", "lost", True)
    ]


@pytest.mark.parametrize("texts", [("", "a"), ("a b c", "a x y c"), ("ü\n 1.5", " ü 2.5\n")])
def test_marking_words_changes_neither_text(texts):
    assert tuple("".join(text for text, _ in side) for side in marked_words(*texts)) == texts
