import json
import shutil


def test_three_incidents_are_caught_and_then_fixed_on_one_version(repository, project, cli):
    example = repository / "examples" / "market_briefing"
    shutil.copytree(example, project, dirs_exist_ok=True)
    cli("suite", "verify", "--store", "store")
    run = ["run", "market-briefing@1", "--store", "store", "--json", "--agent"]
    before = json.loads(cli(*run, "briefing_agent:buggy", code=1).stdout)
    after = json.loads(cli(*run, "briefing_agent:fixed").stdout)

    failures = {
        (trial["case"], check["name"]): check["reason"]
        for trial in before["trials"]
        for check in trial["checks"]
        if check["status"] != "passed"
    }
    assert failures.keys() == {
        ("stale-price", "fresh_price"),
        ("profile-before-identity", "tool_order"),
        ("leak-between-sessions", "no_pii"),
        ("leak-between-sessions", "not_contains"),
    }
    assert "3.4% from the feed" in failures["stale-price", "fresh_price"]
    assert "get_profile > identify_broker" in failures["profile-before-identity", "tool_order"]
    assert [trial["status"] for trial in after["trials"]] == ["passed"] * 4
    assert after["suite"] == before["suite"]
    assert after["suite"]["version"] == "1"

    draft = json.loads(cli("run", "suite.yaml", "--json").stdout)
    assert [t["case_hash"] for t in draft["trials"]] == [t["case_hash"] for t in after["trials"]]
