import pytest

from casewright import Case, RunStore, Suite, save_suite
from casewright.core import Snapshot

HELD = "quarantine: {reason: slow search, until: 2999-01-01}"
XDIST = ("-p", "xdist.plugin", "-n", "2")


@pytest.mark.parametrize("arguments", [(), XDIST], ids=["alone", "xdist"])
def test_each_kind_of_case_in_one_concurrent_run(suite, run_pytest, calls, arguments):
    path = suite(
        *(f"id: meet-{n}, input: meet-{n}" for n in range(3)),
        "id: wrong, input: bad",
        "id: unjudged, input: a, expect: {max_cost_usd: 1}",
        "id: unchecked, input: b, without: [equals]",
        "id: disabled, input: c, disabled: true",
        "id: rejected, input: d, review: {status: rejected}",
        f"id: held, input: bad-held, {HELD}",
        f"id: held-unjudged, input: e, expect: {{max_cost_usd: 1}}, {HELD}",
        f"id: held-passes, input: f, {HELD}",
        "id: ended, input: bad-ended, quarantine: {reason: old, until: 2020-01-01}",
        "id: ruled, input: ruled, pass_rule: {passes: 2, of: 3}",
    )
    before = path.read_bytes()
    session = run_pytest(*arguments, "-o", "xfail_strict=true", code=1)
    assert session.outcomes == {
        **dict.fromkeys(["meet-0", "meet-1", "meet-2", "held-passes", "ruled"], "passed"),
        **dict.fromkeys(["wrong", "ended"], "failure"),
        **dict.fromkeys(["unjudged", "unchecked"], "error"),
        **dict.fromkeys(["disabled", "rejected"], "skip"),
        **dict.fromkeys(["held", "held-unjudged"], "xfail"),
    }
    once = "meet-0 meet-1 meet-2 bad a b bad-held e f bad-ended"
    assert calls() == dict.fromkeys(once.split(), 1) | {"ruled": 3}
    (stored,) = RunStore().runs()
    assert stored.run.complete and not stored.run.filters
    for text in ("FAILED shop.suite.yaml::wrong", "agent  bad", "slow search", "ended has ended"):
        assert text in session.output
    assert "nodes.py" not in session.output
    assert path.read_bytes() == before


def test_only_selected_cases_run(suite, run_pytest, calls):
    suite(
        "id: a, input: a, tags: [smoke-test, skip]",
        "id: b, input: b, tags: ['team: billing', skip]",
        "id: c-refund, input: c, tags: [skip]",
        "id: d, input: d, tags: [smoke-test]",
    )
    session = run_pytest("-m", "tag_skip and (smoke-test or team__billing)", "-k", "not refund")
    assert session.outcomes == {"a": "passed", "b": "passed"}
    assert calls() == {"a": 1, "b": 1}


def test_cases_named_by_id_share_a_run(suite, run_pytest, calls):
    suite("id: 'a::b', input: a", "id: 'x [1] é', input: x", "id: c, input: c")
    run_pytest("shop.suite.yaml::a%3A:b", "shop.suite.yaml::x [1] é")
    assert calls() == {"a": 1, "x": 1}
    assert len(RunStore().runs()) == 1


def test_last_failed_and_the_options(suite, run_pytest, calls):
    suite("id: a, input: a", "id: b, input: bad")
    run_pytest(code=1)
    session = run_pytest("--lf", "--casewright-model=better", "--casewright-repetitions=2")
    assert session.outcomes == {"b": "passed"}
    assert calls() == {"a": 1, "bad": 3}
    assert run_pytest("--casewright-agent=shop:other").outcomes == {"a": "passed", "b": "passed"}


def test_exit_first_stops_calling_the_agent(suite, run_pytest, calls):
    suite(
        f"id: held, input: bad-held, {HELD}",
        "id: ruled, input: once, pass_rule: {passes: 1, of: 2}",
        "id: wrong, input: bad",
        *(f"id: later-{n}, input: later" for n in range(200)),
        settings="concurrency: 1\nisolation: inline",
    )
    session = run_pytest("-x", code=1)
    assert session.outcomes == {"held": "xfail", "ruled": "passed", "wrong": "failure"}
    assert calls()["later"] < 100


def test_the_projects_fixtures_and_marks_apply(suite, run_pytest, calls, write):
    suite("id: env, input: env", "id: unwanted, input: unwanted", "id: maybe, input: maybe")
    write(
        "conftest.py",
        """
        import os, pytest

        @pytest.fixture(scope="session", autouse=True)
        def shop():
            os.environ["SHOP_STATE"] = "ok"

        def pytest_collection_modifyitems(items):
            items[1].add_marker(pytest.mark.skip)
            items[2].add_marker(pytest.mark.skipif("1 > 2"))
        """,
    )
    run_pytest("--setup-only")
    assert not calls()
    assert run_pytest().outcomes == {"env": "passed", "unwanted": "skip", "maybe": "passed"}
    assert calls() == {"env": 1, "maybe": 1}


def test_quarantine_does_not_excuse_a_missing_agent(suite, run_pytest):
    suite("id: a, input: a", f"id: held, input: bad, {HELD}")
    session = run_pytest("--casewright-agent=shop:anser", code=1)
    assert session.outcomes == {"a": "error", "held": "error"}
    assert "did you mean 'answer'?" in session.output


def test_a_session_of_only_quarantined_cases_fails(suite, run_pytest):
    suite("id: a, input: a", f"id: held, input: bad, {HELD}")
    run_pytest()
    assert "every case that ran is in quarantine" in run_pytest("-m", "quarantined", code=1).output
    suite(f"id: other, input: b, {HELD}", name="other.suite.yaml")
    assert "every case of a suite is in quarantine" in run_pytest(*XDIST, code=1).output


def test_no_worker_repeats_the_run_of_one_that_died(suite, run_pytest, calls):
    cases = (f"id: c{n}, input: die" for n in range(4))
    suite(*cases, settings="concurrency: 1\nisolation: inline")
    session = run_pytest(*XDIST, code=1)
    assert "stopped before it ended" in session.output
    assert "passed" not in session.outcomes.values()
    assert calls() == {"die": 1}


def test_dist_each_runs_the_suite_in_each_worker(suite, run_pytest, calls):
    suite("id: a, input: a", "id: b, input: b")
    run_pytest(*XDIST, "--dist", "each")
    assert calls() == {"a": 2, "b": 2}
    assert len(RunStore().runs()) == 2


def test_suites_in_two_folders_each_get_their_own_modules(run_pytest, write):
    for word in ("left", "right"):
        write(
            f"{word}/bot.py",
            f"""
            from casewright import Trace, Verdict, check

            def answer(input):
                return "{word}"

            @check
            def is_{word}(trace: Trace) -> Verdict:
                return Verdict(trace.turns[-1].output == "{word}")
            """,
        )
        write(
            f"{word}/bot.suite.yaml",
            f"name: {word}\nagent: bot:answer\nimports: [bot]\n"
            f"cases: [{{id: {word}, input: hi, expect: {{is_{word}: {{}}}}}}]",
        )
    assert run_pytest().outcomes == {"left": "passed", "right": "passed"}


def test_pytests_output_and_its_xml_are_masked_by_the_suites_rules(suite, run_pytest, write):
    raw = "bo.lind@posteo.de", "M-483920"
    settings = "isolation: inline\nmasking: {patterns: {member: 'M-[0-9]{6}'}}"
    suite("id: a, input: hi", settings=settings)
    write("shop.py", f"def answer(input):\n    print({raw})\n    return str({raw})\n")
    xml = write("junit.xml", "")
    output = run_pytest("-o", "junit_logging=all", code=1).output + xml.read_text()
    assert "[MEMBER]" in output and not any(value in output for value in raw)
    assert raw[0] in run_pytest("--casewright-no-mask", code=1).output


def test_a_passed_cases_refused_read_is_named(suite, run_pytest, write):
    write(
        "shop.py",
        """
        import contextlib, casewright

        @casewright.tool(kind="read")
        def stock(item):
            raise AssertionError("the real tool ran")

        def answer(input):
            with contextlib.suppress(Exception):
                stock("cups")
            return stock("tea")
        """,
    )
    snapshot = Snapshot(calls=[{"tool": "stock", "args": {"item": "tea"}, "result": "ok"}])
    case = Case(id="a", input="hi", snapshot=snapshot, expect={"equals": "ok"})
    save_suite(Suite(name="shop", agent="shop:answer", cases=[case]), "shop.suite.yaml")
    session = run_pytest()
    assert session.outcomes == {"a": "passed"}
    assert "::a passed, but 1 read was refused" in session.output and "cups" in session.output
