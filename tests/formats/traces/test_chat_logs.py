from formats.traces.recordings import (
    ANSWER,
    ANSWER_ITEM,
    BLOCKS,
    QUESTION,
    RECORDINGS,
    USAGE,
    asks,
    exchange,
    read,
    returns,
    save,
    says,
    trace_of,
    traces_of,
    user,
)


def chat(*messages, **fields):
    return trace_of({"messages": list(messages), **fields})


def test_a_turn_for_each_user_message():
    trace = chat(
        {"role": "developer", "content": "Be brief."},
        says("Welcome."),
        user("Hi."),
        user("Anyone?"),
        says("Yes."),
        user(),
        asks("a"),
        returns("a"),
        user("Bye."),
    )
    assert [(m.role, m.content) for m in trace.history] == [
        ("system", "Be brief."),
        ("assistant", "Welcome."),
    ]
    assert [(t.input, t.output, t.answered, len(t.tool_calls)) for t in trace.turns] == [
        ("Hi.\n\nAnyone?", "Yes.", True, 0),
        (QUESTION, None, False, 1),
        ("Bye.", None, False, 0),
    ]
    assert (trace.tokens, trace.latency_ms, trace.started_at) == (None, None, None)


def test_words_before_a_call_are_not_the_answer():
    assert not chat(user(), asks("a") | {"content": "Let me look."}).turns[0].answered


def test_results_match_by_id_and_stay_as_recorded():
    calls = chat(
        user(), asks("a", "b", "c"), returns("b", '{"n": 1}'), returns("a", "Error: no")
    ).calls()
    assert [(c.result, c.has_result, c.error, c.batch) for c in calls] == [
        ("Error: no", True, None, 1),
        ('{"n": 1}', True, None, 1),
        (None, False, None, 1),
    ]


def test_results_match_by_order_if_ids_are_empty_or_reused():
    for id in ("", "call_0"):
        trace = chat(
            user(), asks(id, id), returns(id, "1"), returns(id, "2"), asks(id), returns(id, "3")
        )
        assert [call.result for call in trace.calls()] == ["1", "2", "3"]


def test_an_unanswered_call_does_not_take_a_later_result():
    trace = chat(user(), asks("a"), asks("a"), returns("a"))
    assert [call.has_result for call in trace.calls()] == [False, True]


def test_arguments_keep_every_digit_and_bare_ones_get_a_name():
    trace = chat(user(), asks("a", args={"id": 2**80 + 1}), asks("b", args=[1, 2]))
    assert [call.args for call in trace.calls()] == [{"id": 2**80 + 1}, {"input": [1, 2]}]


def test_a_picture_stays_in_the_input():
    parts = [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {"url": "x"}}]
    assert chat(user(parts), says()).input == parts


def test_other_keys_are_metadata_and_part_of_the_id():
    trace = chat(user(), says(), task_id=3, trial=0, params={"key": "k"})
    assert (trace.metadata, trace.params) == ({"task_id": 3, "trial": 0}, {"key": "k"})
    assert trace.id != chat(user(), says(), task_id=3, trial=1, params={"key": "k"}).id
    record = {"params": {"key": "k"}, "trial": 0, "task_id": 3, "messages": [user(), says()]}
    assert read(save("other.jsonl", {"messages": [user("x")]}, record))[0][1].id == trace.id


def test_conversations_that_share_an_opening_stay_apart():
    short = [user(), says(), user("Thanks.")]
    assert (
        len(traces_of({"messages": short}, {"messages": [*short, says()]}, {"messages": short}))
        == 3
    )


def test_interleaved_requests_find_their_own_conversation():
    traces = traces_of(
        exchange([user()], asks("a")),
        exchange([user()], asks("b")),
        exchange([user(), asks("a"), returns("a", "1")], says("One.")),
        exchange([user(), asks("b"), returns("b", "2")], says("Two.")),
    )
    assert [(t.calls()[0].result, t.output, t.tokens) for t in traces] == [
        ("1", "One.", 24),
        ("2", "Two.", 24),
    ]


def test_the_same_question_asked_twice_is_two_conversations():
    assert len(traces_of(exchange([user()], says()), exchange([user()], says()))) == 2


def test_a_failed_request_counts_unless_it_was_retried():
    failed = exchange([user()], None) | {
        "response": {"error": {"type": "rate_limit", "message": "Wait."}}
    }
    assert trace_of(failed).error == "rate_limit: Wait."
    trace = trace_of(failed, exchange([user()], says()))
    assert (trace.error, trace.input, trace.output) == (None, QUESTION, ANSWER)


def test_anthropic_flags_errors_and_counts_cached_tokens_apart():
    failure = user(
        [{"type": "tool_result", "tool_use_id": "a", "content": "No.", "is_error": True}]
    )
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 1}
    trace = trace_of(
        {
            "request": {"messages": BLOCKS[:1]},
            "response": {"type": "message", "usage": usage, **BLOCKS[1]},
        },
        {
            "request": {"messages": [*BLOCKS[:2], failure]},
            "response": {"type": "message", "usage": usage, **BLOCKS[3]},
        },
    )
    assert (trace.calls()[0].error, trace.tokens, len(trace.turns)) == ("No.", 32, 1)


def test_a_tool_that_the_provider_ran_is_a_call():
    search = {"type": "web_search_call", "id": "w", "action": {"query": "order 7"}}
    trace = trace_of(
        {
            "request": {"model": "m", "input": QUESTION},
            "response": {"output": [search, ANSWER_ITEM], "usage": USAGE},
        }
    )
    assert [(c.name, c.args) for c in trace.calls()] == [("web_search", {"query": "order 7"})]
    assert (trace.output, trace.tokens, trace.steps) == (ANSWER, 12, 1)


def test_a_transcript_nests_the_calls_of_sub_agents():
    lines = RECORDINGS["claude-code"]
    inner = {**lines[2], "uuid": "x", "isSidechain": True, "message": asks("b", name="grep")}
    trace = trace_of(*lines, inner, *lines)
    assert [(c.name, c.nested) for c in trace.calls()] == [("find_order", False), ("grep", True)]
