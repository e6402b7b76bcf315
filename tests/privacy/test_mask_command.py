import json

import pytest

from casewright import Case, CasewrightError, Suite, Trace, load_suite, save_suite
from casewright.checks import CheckRegistry
from casewright.checks.context import Context
from casewright.core import MaskingRules, Snapshot, TraceTurn
from casewright.errors import MissingEvidence
from casewright.runs.replay_masked import replay_masked
from casewright.suites.mask import mask_file

SUITE = """
    name: shop
    cases:
      # The usual question.
      - id: refund
        input: "Refund order 12345678 # for ana@shop.test"
        expect: {contains: [ana@shop.test]}
"""
AGENT = """
    import casewright

    @casewright.tool
    def find(email):
        raise AssertionError("the real tool was called")

    def run(input):
        return find(input)["plan"] + " at " + input.partition("@")[2]
"""


def recorded(id="a", **fields):
    call = {"tool": "find", "args": {"email": "ana@shop.test"}, "result": {"plan": "gold"}}
    return Case(id=id, input="ana@shop.test", snapshot=Snapshot(calls=[call]), **fields)


def all_text(folder):
    files = (file for file in folder.rglob("*") if file.name != "lookalikes.jsonl")
    return "".join(file.read_text() for file in files if file.is_file())


def test_check_then_mask(write, cli, project):
    path = write("s.yaml", SUITE)
    original = path.read_text()
    looked = cli("suite", "mask", path, "--check", "--report", "r.json", code=7)
    previewed = cli("suite", "mask", path, "--dry-run")
    assert path.read_text() == original
    assert "[EMAIL]" in previewed.stdout
    assert json.loads((project / "r.json").read_text())["locations"] == [
        {"case_id": "refund", "field": "input", "pii_type": "email"},
        {"case_id": "refund", "field": "expect.contains[0]", "pii_type": "email"},
    ]
    masked = cli("suite", "mask", path)
    assert "`contains` in refund now expects the masked value" in masked.stderr
    assert "# The usual question." in path.read_text()
    said = "".join(run.stdout + run.stderr for run in (looked, previewed, masked))
    assert "shop.test" not in said + all_text(project)
    assert json.loads(cli("suite", "mask", path, "--check", "--json").stdout)["total"] == 0


def test_a_comment_is_reported(write, cli):
    path = write("s.yaml", "name: s\ncases:\n  - id: a  # from ana@shop.test\n    input: hi\n")
    result = cli("suite", "mask", path, "--check", code=7)
    assert "s.yaml:3: a comment holds personal data (email)" in result.stderr
    assert "ana@" not in result.stdout + result.stderr


def test_a_bad_pattern_has_its_line(write):
    path = write("s.yaml", "name: s\nmasking:\n  patterns: {code: '('}\n")
    with pytest.raises(CasewrightError, match=r"s\.yaml:3:.*not a valid regular expression"):
        mask_file(path)


def test_the_report_cannot_replace_the_suite(write):
    with pytest.raises(CasewrightError, match="would replace the suite"):
        mask_file(write("s.yaml", SUITE), report="s.yaml")


def test_an_unmasked_snapshot_goes_once_no_suite_names_it(project):
    for name in ("one.yaml", "two.json"):
        save_suite(Suite(name="s", cases=[recorded()]), name)
    (warning,) = mask_file("one.yaml").warnings
    assert "two.json still uses" in warning
    assert load_suite("two.json").cases[0].snapshot.load()
    assert mask_file("two.json").warnings == []
    assert "ana@" not in all_text(project)


def test_a_copy_leaves_the_original_whole(project):
    save_suite(Suite(name="s", cases=[recorded()]), "s.yaml")
    assert "still unmasked" in mask_file("s.yaml", save="out/s.yaml").warnings[0]
    assert load_suite("s.yaml").cases[0].snapshot.load()
    assert "ana@" not in all_text(project / "out")


def test_verify_names_the_case_that_masking_broke(write, cli):
    write("shop_agent.py", AGENT)
    cases = [
        recorded("plan", expect={"contains": "gold"}),
        recorded("domain", expect={"contains": "at shop"}),
    ]
    save_suite(Suite(name="s", agent="shop_agent:run", cases=cases), "s.yaml")
    result = json.loads(cli("suite", "mask", "s.yaml", "--verify", "--json", code=1).stdout)
    assert result["verify"] == {
        "replayed": ["plan", "domain"],
        "broken": {"domain": "passed before masking, and now fails contains"},
    }
    assert list(mask_file("s.yaml", verify=replay_masked).broken) == ["domain"]


def no_pii(*turns, options=True):
    ((check, bound, _),) = CheckRegistry().bind({"no_pii": options})
    return check.function(Trace(turns=list(turns)), **bound)


def test_no_pii_reads_every_reply_and_quotes_none():
    leak, fine = TraceTurn(output={"to": "user-3f2a9c1e@example.com"}), TraceTurn(output="[EMAIL]")
    verdict = no_pii(leak, fine)
    assert not verdict.passed
    assert verdict.reason == "expected no personal data, but reply 1 holds some (email)"
    assert no_pii(fine).passed
    assert no_pii(leak, options={"allow": "user-3f2a9c1e@example.com"}).passed
    assert no_pii(leak, options=["phone"]).passed


def test_no_pii_cannot_pass_on_missing_replies():
    for turns in ([], [TraceTurn(answered=False), TraceTurn(output="hi")]):
        with pytest.raises(MissingEvidence):
            no_pii(*turns)


@pytest.mark.parametrize("options", [False, [], ["emial"]])
def test_no_pii_refuses_options_that_would_switch_it_off(options):
    with pytest.raises(CasewrightError):
        no_pii(options=options)


def test_no_pii_with_a_suites_rules():
    (bound,) = CheckRegistry().bind({"no_pii": True})
    context = Context(masking=MaskingRules(patterns={"member": r"M-\d{4}"}))
    trace = Trace(turns=[TraceTurn(output="M-1234")])
    assert not bound.check.function(trace, **bound.options, context=context).passed


def test_labels_and_remarks_keep_no_address(write, cli, project):
    tags = "ana@shop.test|bo@shop.test|build 10.2.3.4|Silva"
    row = f"cy@shop.test,last_name='Silva',ok,{tags},di@shop.test"
    write("cases.csv", f"id,input,expected_contains,tags,domain\n{row}\nb,hi,ok,,")
    cli("suite", "import", "cases.csv", "--save", "s.yaml")
    cli("suite", "rename-case", "s.yaml", "b", "From ed@shop.test")
    cli("suite", "quarantine", "s.yaml", "b", "--reason", "fay@shop.test", "--until", "9d")
    decision = "--status", "accepted", "--reviewer", "qa", "--notes", "asked gus@shop.test"
    cli("suite", "review", "s.yaml", "--all", *decision)
    text = (project / "s.yaml").read_text()
    assert "@" not in text
    assert '["[EMAIL]", build 10.2.3.4, Silva]' in text
    cli("suite", "approve", "s.yaml", "--store", "store", "--approver", "qa")
