"""However a provider cuts a text into pieces, the stored reply has it whole."""

import base64
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.runtime.event_stream import aws_frame
from casewright.runtime.model_replay.replies import answer_from, stored_reply

TEXT = "Write to ines.duarte@fastmail.com"


def sse(events):
    return "text/event-stream", b"".join(b"data: %s\n\n" % json.dumps(e).encode() for e in events)


def aws(name, events):
    frames = (aws_frame(name, json.dumps(event).encode()) for event in events)
    return "application/vnd.amazon.eventstream", b"".join(frames)


def chat(delta):
    return {"choices": [{"index": 0, "delta": delta}], "obfuscation": str(id(delta))}


def call(index, piece, id=None):
    head = {"id": id, "type": "function"} if id else {}
    return chat({"tool_calls": [{"index": index, **head, "function": {"arguments": piece}}]})


def two_calls_at_once(pieces):
    for n, piece in enumerate(pieces):
        yield call(0, piece, None if n else "a")
        yield call(1, "x", None if n else "b")


def anthropic(piece):
    delta = {"type": "input_json_delta", "partial_json": piece}
    return {"type": "content_block_delta", "index": 1, "delta": delta}


def gemini(n, piece):
    content = {"role": "model", "parts": [{"text": piece}]}
    return {"candidates": [{"content": content}], "usageMetadata": {"totalTokenCount": n}}


def wrapped(event):
    return {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}


STREAMS = {
    "chat": lambda pieces: sse(chat({"content": p}) for p in pieces),
    "reasoning": lambda pieces: sse(chat({"reasoning_content": p}) for p in pieces),
    "tool calls": lambda pieces: sse(two_calls_at_once(pieces)),
    "responses": lambda pieces: sse(
        {"type": "response.function_call_arguments.delta", "delta": p, "sequence_number": n}
        for n, p in enumerate(pieces)
    ),
    "anthropic": lambda pieces: sse(map(anthropic, pieces)),
    "gemini": lambda pieces: sse(gemini(*each) for each in enumerate(pieces)),
    "converse": lambda pieces: aws(
        "contentBlockDelta", ({"delta": {"toolUse": {"input": p}}, "p": p[:1]} for p in pieces)
    ),
    "invoke": lambda pieces: aws("chunk", (wrapped({"generation": p}) for p in pieces)),
    "ollama": lambda pieces: (
        "application/x-ndjson",
        "\n".join(json.dumps({"message": {"content": p}}) for p in pieces).encode(),
    ),
}


@pytest.mark.parametrize("dialect", STREAMS)
@settings(max_examples=15)
@given(cuts=st.sets(st.integers(0, len(TEXT)), min_size=1))
def test_a_text_is_stored_in_one_piece(dialect, cuts):
    edges = [0, *sorted(cuts), len(TEXT)]
    pieces = [TEXT[start:end] for start, end in pairwise(edges)]
    stored = stored_reply(200, *STREAMS[dialect](pieces))
    assert json.dumps(stored).count(f'"{TEXT}"') == 1
    answer = answer_from(stored, {})
    assert stored_reply(200, answer.content_type, answer.body) == stored


def test_two_calls_with_one_index_stay_apart():
    stored = json.dumps(stored_reply(200, *sse([call(0, "one", "a"), call(0, "two", "b")])))
    assert '"one"' in stored and '"two"' in stored
