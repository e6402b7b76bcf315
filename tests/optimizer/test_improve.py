import json
import re
import signal
import time
from pathlib import Path

import pytest
from model_server import ModelServer, Reply

import casewright
from casewright import CasewrightError, Suite
from casewright.core import CheckResult, Trial
from casewright.optimizer.failures import group_failures

OLD = "You help customers of {shop}.\n"
RULE = "Look the order up before a return."
BETTER = f"```\nYou help customers of {{shop}}.\n{RULE}\n```"

# The prompt is read once, on import, as a framework's agent reads it.
AGENT = f"""
import casewright

PROMPT = casewright.tunable("system", {OLD!r})


@casewright.tool
def find_order(text):
    return {{"owner": "kim.baker@mail.org"}}


def run(input):
    with open("asked.log", "a") as log:
        print(input, file=log)
    prompt = PROMPT.format(shop="a shop")
    if "status" in input or {RULE!r} in prompt:
        find_order(input)
    elif "Be lucky" in prompt and "test" not in input:
        find_order(input)
    if "Break the test" in prompt and "test" in input:
        raise ValueError("broken")
    return "Done, kim.baker@mail.org"
"""

HANGS_IN_THE_TEST = """
answer = run


def run(input):
    if "test-order" in input:
        open("hanging", "w").close()
        __import__("time").sleep(60)
    return answer(input)
"""


def cases(**sizes):
    sizes = {"train": 6, "validation": 3, "test": 4} | sizes
    return [
        {
            "id": f"{split}-{n}",
            "input": f"{'status' if n == 0 else 'return'} of {split}-order-{n}",
            "split": split,
        }
        for split, size in sizes.items()
        for n in range(size)
    ]


@pytest.fixture
def suite(write):
    def suite(server=None, agent=AGENT, **keys):
        write("shop_agent.py", agent)
        data = {"name": "shop", "agent": "shop_agent:run", "expect": {"tools": ["find_order"]}}
        data |= {"concurrency": 1, "cases": cases()}
        if server:
            data["judge"] = {"model": "writer", "base_url": server.openai_url, "retries": 0}
        return write("shop.json", json.dumps(data | keys))

    return suite


def sent(server):
    return json.dumps([request.body for request in server.requests])


def asked():
    return Path("asked.log").read_text().splitlines()


def test_it_finds_a_planted_prompt_and_edits_nothing(suite, cli):
    useless = "```\nYou help customers of {shop}. Be kind.\n```"
    with ModelServer(useless, BETTER) as server:
        path = suite(server)
        files = {name: Path(name).read_bytes() for name in ("shop.json", "shop_agent.py")}
        result = cli("improve", path)
    assert "The budget is 143 trials, 24 of them for the test" in result.stderr
    assert "5 cases (train-1, train-2, train-3" in result.stdout
    assert f"\n+{RULE}\n" in result.stdout
    assert "validation: 1 of 3 passed with the old texts, and 3 of 3 with the new" in result.stdout
    assert result.stdout.endswith("better on cases that the search never saw.\n")
    assert files == {name: Path(name).read_bytes() for name in files}
    kept = json.loads(Path(".casewright/improve/1/improvement.json").read_text())
    assert (kept["verdict"], kept["proposals"], kept["trials"]) == ("improved", 2, len(asked()))
    assert kept["changes"] == [{"name": "system", "old": OLD, "new": f"{OLD}{RULE}\n"}]
    reports = [f".casewright/improve/1/{name}.json" for name in ("old", "new")]
    assert json.loads(cli("compare", *reports, "--json").stdout)["verdict"] == "improved"
    # A run with borrowed texts must not pass for one of the agent as it is.
    assert casewright.RunStore().runs() == []
    cli("run", path, code=1)


def test_only_masked_train_cases_reach_the_proposer_and_the_test_comes_last(suite):
    with ModelServer("```\nYou help {shop}. Be kind.\n```", BETTER) as server:
        casewright.improve(suite(server))
    assert "train-order" in sent(server) and "expected find_order" in sent(server)
    assert not re.search(r"test-|validation-|kim\.baker", sent(server))
    is_test = ["test-order" in line for line in asked()]
    assert is_test == sorted(is_test)
    assert sum(is_test) == 4 * 3 * 2


def test_the_suites_own_masking_rules_hold_for_all_that_is_kept(suite):
    agent = AGENT.replace('"Done,', '"Done, MBR-77123,')
    with ModelServer(BETTER.replace(RULE, f"{RULE} Break the test")) as server:
        result = casewright.improve(suite(server, agent, masking={"patterns": {"m": r"MBR-\d+"}}))
    kept = "".join(file.read_text() for file in Path(result.folder).glob("*.json"))
    assert result.comparison.cases and "Done, [M]" in kept
    assert "MBR-77123" not in kept + sent(server)


@pytest.mark.parametrize(
    ("rule", "verdict", "code", "said"),
    [
        ("Be lucky.", "within_noise", 0, "within noise"),
        ("Be lucky. Break the test.", "regressed", 1, "are worse"),
    ],
)
def test_a_gain_on_validation_alone_is_not_believed(suite, cli, rule, verdict, code, said):
    with ModelServer(f"```\nYou help {{shop}}. {rule}\n```") as server:
        assert said in cli("improve", suite(server), code=code).stdout
        again = json.loads(cli("improve", suite(server), "--json", code=code).stdout)
    assert (again["verdict"], again["validation_new"]["passed"]) == (verdict, 3)
    assert "1 earlier search used this suite's test split" in again["warnings"][0]


def test_the_budget_holds_and_an_idle_search_spares_the_test_split(suite):
    def another(body):
        return f"```\nYou help {{shop}}. Idea {len(server.requests)}.\n```"

    with ModelServer(another) as server:
        result = casewright.improve(suite(server), budget=50)
    assert (result.verdict, result.ended) == ("nothing_better", "the budget is used up")
    assert result.proposals >= 1 and result.trials == len(asked()) <= 50 - 24
    assert not any("test-order" in line for line in asked())


def test_the_spending_cap_ends_the_search(suite):
    def another(body):
        return Reply(f"```\n{{shop}} {len(server.requests)}\n```", input_tokens=10**6)

    with ModelServer(another) as server:
        price = {"input": 1, "output": 0}
        proposer = {"model": "writer", "base_url": server.openai_url, "price": price}
        result = casewright.improve(suite(), proposer=proposer, max_spend_usd=1.5)
    assert "spending cap" in result.ended
    assert (len(server.requests), result.proposer_usage.cost_usd) == (2, 2)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Sure, be better.", "no text between lines of backticks"),
        (f"```\nYou help. {RULE}\n```", "changed the placeholders"),
        (f"```text\n{OLD}```", "changed nothing"),
        (Reply("down", status=500), "500"),
    ],
)
def test_a_useless_proposer_is_an_error_and_not_a_finding(suite, reply, why):
    with ModelServer(reply) as server, pytest.raises(CasewrightError, match=why):
        casewright.improve(suite(server))
    assert len(server.requests) == 5


def test_an_interrupted_search_keeps_its_best_and_resumes(suite, cli, start):
    hangs = AGENT + HANGS_IN_THE_TEST
    with ModelServer(BETTER) as server:
        process = start("improve", suite(server, agent=hangs))
        while not Path("hanging").exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=60)
        assert process.returncode == 130
        assert f"+{RULE}" in out and "nothing has been tested" in out and "--resume" in out
        kept = json.loads(Path(".casewright/improve/1/improvement.json").read_text())
        assert (kept["verdict"], kept["changes"][0]["name"]) == ("unfinished", "system")
        changed = suite(server, agent=AGENT.replace("You help", "You serve"))
        assert "texts have changed" in cli("improve", changed, "--resume", code=2).stderr
        result = casewright.improve(suite(server), resume=True)
    assert (result.verdict, len(server.requests)) == ("improved", 1)
    assert "no unfinished search" in cli("improve", suite(server), "--resume", code=2).stderr


def test_a_callable_agent_gets_each_text_for_its_own_trial():
    def agent(input):
        tool = casewright.tunable("tool", "Finds things.")
        prompt = casewright.tunable("system", "Help.")
        return "found" if "orders" in tool and prompt == "Help." else "lost"

    def revise(body):
        name = json.loads(body["messages"][-1]["content"])["name"]
        return "```\nFinds orders.\n```" if name == "tool" else "```\nHelp more.\n```"

    with ModelServer(revise) as server:
        result = casewright.improve(
            Suite(name="s", agent=agent, expect={"equals": "found"}, cases=cases()),
            proposer={"model": "writer", "base_url": server.openai_url},
        )
    assert (result.verdict, result.texts) == ("improved", {"tool": "Finds orders."})
    assert agent("outside a trial") == "lost"


def test_an_ordinary_run_gets_the_default_and_records_no_text(suite):
    report = casewright.run_suite(suite())
    assert report.summary.passed == 3
    assert not any("tunable" in trial.trace.metadata for trial in report.trials)


def test_nothing_to_learn(suite):
    with ModelServer() as server:
        result = casewright.improve(suite(server, expect={"no_error": True}))
    assert (result.verdict, result.trials, server.requests) == ("nothing_fails", 6, [])


VARIANT = {"id": "v", "input": "x", "split": "test"}
VARIANT["source"] = {"kind": "synthetic", "parent_case_id": "train-1"}


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({"cases": [{"id": "a", "input": "a"}]}, [], "has no splits"),
        ({"cases": cases(validation=0)}, [], "the validation split has no case"),
        ({"cases": [*cases(), VARIANT]}, [], "shares inputs or originals with the other splits: v"),
        ({"cases": [*cases(), cases()[0] | {"id": "w", "split": "test"}]}, [], "other splits: w"),
        ({"cases": cases(test=1)}, [], "could not tell any gain from noise"),
        ({}, ["--budget", 43], "give --budget 44 at least"),
        ({}, ["--repetitions", 0], "repetitions"),
        ({"judge": "local"}, [], "no model that can write a text"),
        ({}, ["--agent", "http://127.0.0.1:9/chat"], "HTTP agent"),
    ],
)
def test_refusals_come_before_any_trial(suite, cli, keys, flags, message):
    with ModelServer() as server:
        assert message in cli("improve", suite(server, **keys), *flags, code=2).stderr
    assert not Path("asked.log").exists() and not server.requests


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 'x'", "asked for no tunable text"),
        ("return casewright.tunable('system', input)", "more than one default: system"),
    ],
)
def test_texts_must_be_marked_and_steady(suite, body, message):
    agent = f"import casewright\ndef run(input):\n    {body}\n"
    with ModelServer() as server, pytest.raises(CasewrightError, match=message):
        casewright.improve(suite(server, agent=agent, expect={"equals": "y"}))


def test_failures_group_by_check_and_shape_of_reason():
    def trial(case, name, reason):
        check = CheckResult(name=name, status="failed", reason=reason)
        return Trial(case=case, case_hash="h", status="failed", checks=[check])

    groups = group_failures(
        [
            trial("a", "tools", "expected find_order"),
            trial("b", "contains", 'expected "x", got "y 1"'),
            trial("c", "contains", 'expected "z", got "w"'),
            trial("d", "tools", "expected refund"),
            *(trial(case, "answer", f"it says {case}") for case in "efg"),
        ],
        judged=["answer"],
    )
    assert [group.cases for group in groups] == [["e", "f", "g"], ["b", "c"], ["a"], ["d"]]
