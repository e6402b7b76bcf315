import json
import random
from importlib.util import find_spec

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import evaluate, load_suite
from casewright.audits.coverage import requests
from casewright.audits.coverage.tools import _fits
from casewright.audits.coverage.traffic import path_of

PARCEL = "Where is my parcel?"
PASSWORDS = ["I forgot my password", "Forgot my password, help", "I forgot the password again"]


def test_tools_and_paths_are_ranked_by_traffic(shop):
    shop.suite({"expect": {"tool_order": ["find", "track"], "forbidden_tools": ["refund"]}})
    shop.traffic(
        shop.chat("a", PARCEL, "find", "find", "track"),
        *(shop.chat(f"b{n}", PARCEL, "find", "refund") for n in range(3)),
        shop.chat("c", PARCEL, "refund"),
        *(shop.chat(f"d{n}", PARCEL, "track", "find") for n in range(2)),
        shop.chat("e", PARCEL, "find", "cancel"),
        shop.chat("f", PARCEL),
    )
    coverage = shop.audit().coverage
    assert [(gap.kind, gap.name, gap.size) for gap in coverage.gaps] == [
        ("tool", "refund", 4),
        ("path", "find > refund", 3),
        ("path", "track > find", 2),
        ("tool", "cancel", 1),
        ("path", "refund", 1),
    ]
    reach = {kind: (r.covered, r.conversations) for kind, r in coverage.by_kind.items()}
    assert reach == {"tool": (3, 8), "path": (1, 8), "request": (9, 9)}
    assert shop.gaps("path", min_gap=3) == [("find > refund", 3)]
    assert shop.gaps("tool", min_gap=3) == [("refund", 4), ("cancel", 1)]
    assert shop.audit(min_gap=3).coverage.by_kind == coverage.by_kind


@pytest.mark.parametrize(
    ("case", "covers"),
    [
        ({"expect": {"tools": ["track", "find"]}}, True),
        ({"expect": {"tool_order": {"value": ["find", "track"], "mode": "exact"}}}, True),
        ({"expect": {"tool_args": {"find": {"id": 1}, "track": {"id": 1}}}}, True),
        (
            {
                "input": None,
                "turns": [{"input": "a", "expect": {"tools": t}} for t in ("find", "track")],
            },
            True,
        ),
        ({"expect": {"tools": {"value": ["track", "find"], "at_least": 0.5}}}, False),
        ({"expect": {"only_tools": ["track", "find"]}}, False),
        ({"expect": {"tools": ["track", "find"]}, "disabled": True}, False),
        ({"expect": {"tools": ["track", "find"]}, "review": {"status": "rejected"}}, False),
    ],
)
def test_only_a_case_that_runs_and_requires_a_tool_covers_it(shop, case, covers):
    shop.suite(case)
    shop.traffic(shop.chat("a", PARCEL, "find", "track"))
    reach = shop.audit().coverage.by_kind
    assert (reach["tool"].covered, reach["path"].covered) == (covers, covers)


def test_calls_made_at_once_have_no_order(shop):
    shop.suite({"expect": {"tool_order": ["track", "find", "reply"]}})
    shop.traffic(
        shop.chat("a", PARCEL, ["find", "track"], "reply"),
        shop.chat("b", PARCEL, "reply", ["find", "track"]),
    )
    assert shop.gaps("path") == [("reply > [find, track]", 1)]


@given(
    st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=3), min_size=1), st.randoms()
)
def test_any_order_within_its_groups_fits_a_path(groups, chance):
    order = [name for group in groups for name in chance.sample(group, len(group))]
    if len(path_of(groups)) == len(groups):
        assert _fits(path_of(order), path_of(groups))
    assert not _fits(path_of([*order, "e"]), path_of(groups))


@pytest.mark.parametrize(("reply", "gaps"), [("soon", []), ("never", [("find", 1)])])
def test_a_passing_trial_shows_the_tools_of_a_case(shop, reply, gaps):
    shop.suite({"expect": {"contains": "soon"}})
    shop.traffic(shop.chat("a", PARCEL, "find"))
    assert any("(c0) would call is unknown" in warning for warning in shop.audit().warnings)
    evaluate("s.yaml", [{"case_id": "c0", "output": reply, "tool_calls": [{"name": "find"}]}])
    assert shop.gaps("tool") == gaps
    assert (shop.audit().strength is None) == bool(gaps)
    suite = load_suite("s.yaml")
    shop.suite(suite.cases[0].to_data() | {"input": "Where is my parcel now?"})
    assert shop.gaps("tool") == [("find", 1)]


def test_requests_are_grouped_whatever_their_ids_greetings_and_order(shop):
    shop.suite({"input": "Where is parcel A-1?"})
    chats = [
        *(shop.chat(f"p{n}", f"where is parcel ZX-{n}7731") for n in range(5)),
        *(shop.chat(f"w{n}", ["Hi", text]) for n, text in enumerate(PASSWORDS)),
        *(shop.chat(None, "Can you send an invoice?") for _ in range(2)),
    ]
    shop.traffic(*chats)
    coverage = shop.audit().coverage
    assert [gap.size for gap in coverage.gaps] == [3, 2]
    assert sorted(coverage.gaps[0].examples) == sorted(f"Hi {text}" for text in PASSWORDS)
    assert sorted(coverage.gaps[0].runs) == ["w0", "w1", "w2"]
    assert set(coverage.not_measured) == {"tool", "path"}
    random.Random(0).shuffle(chats)
    shop.traffic(*chats)
    assert shop.audit().coverage == coverage


def test_requests_beyond_those_tried_as_centres_are_counted(shop, monkeypatch):
    shop.suite({})
    shop.traffic(*(shop.chat(f"w{n}", text) for n, text in enumerate(PASSWORDS)))
    monkeypatch.setattr(requests, "_MOST_CENTRES", 1)
    monkeypatch.setattr(requests, "_CELLS", 1)
    assert [size for _, size in shop.gaps("request", similarity=0.2)] == [3]


def test_a_script_with_no_spaces(shop):
    shop.suite({"input": "我的包裹在哪里"})
    texts = ["请问我的包裹在哪里", "我忘记了密码", "忘记了密码怎么办"]
    shop.traffic(*(shop.chat(f"r{n}", text) for n, text in enumerate(texts)))
    assert [size for _, size in shop.gaps("request")] == [2]


def test_a_simulated_case_asks_for_its_goal(shop):
    shop.suite({"input": None, "simulate": {"persona": "Ann", "goal": PASSWORDS[0]}}, judge="local")
    shop.traffic(shop.chat("a", PASSWORDS[1]))
    assert shop.gaps("request") == []


def test_a_shared_template_is_warned_of(shop):
    frame = "You are talking to a customer of our shop through the widget, who says this: {}"
    words = [a + b for a in "abcde" for b in "uvwxyz"]
    shop.suite({"input": frame.format("parcel")})
    shop.traffic(*(shop.chat(word, frame.format(word)) for word in words))
    assert any("raise --similarity" in warning for warning in shop.audit().warnings)


def test_examples_are_masked_with_what_the_tools_gave_away(shop):
    shop.suite({}, masking={"patterns": {"member": r"M-\d+"}})
    question = "This is Ottoline Varga, M-77, ottoline@mail.example.org. Close my account."
    results = {"close": {"first_name": "Ottoline", "last_name": "Varga"}}
    shop.traffic(shop.chat("a", question, "close", results=results))
    data = shop.audit().to_data()
    assert [gap["kind"] for gap in data["uncovered"]] == ["tool", "request"]
    assert "[MEMBER], [EMAIL]. Close my account." in data["uncovered"][0]["examples"][0]
    assert not any(word in json.dumps(data).lower() for word in ("ottoline", "varga", "m-77"))


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the `local` extra")
def test_embeddings_see_a_paraphrase_that_words_do_not(shop):
    shop.suite({"input": "How do I get a refund?"})
    shop.traffic(shop.chat("a", "Is it possible to be refunded"), shop.chat("b", PASSWORDS[0]))
    assert len(shop.gaps("request")) == 2
    assert shop.gaps("request", semantic=True) == [(PASSWORDS[0], 1)]
