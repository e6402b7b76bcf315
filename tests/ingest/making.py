"""Small traces and logs for the conversion tests."""

import json

from casewright.core import Call, Trace, TraceTurn


def call(name, **fields):
    return Call(**{"name": name, "args": {}, "result": "ok"} | fields)


def turn(input="Where is order 7?", *calls, **fields):
    calls = [call(each) if isinstance(each, str) else each for each in calls]
    return TraceTurn(**{"input": input, "output": "On its way.", "tool_calls": calls} | fields)


def trace(id="r1", *calls, input="Where is order 7?", **fields):
    return Trace(**{"id": id, "turns": [turn(input, *calls)]} | fields)


def chat(question, tool="find_order", args=None, result="shipped", **keys):
    """One line of an OpenAI chat log."""
    function = {"name": tool, "arguments": json.dumps(args or {"order": 7})}
    messages = [
        {"role": "system", "content": "You are the shop's assistant."},
        {"role": "user", "content": question},
        {
            "role": "assistant",
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": result},
        {"role": "assistant", "content": "It has shipped."},
    ]
    return json.dumps({"messages": messages, **keys}) + "\n"


def files_in(folder):
    """Every file that a user would see or commit, with its bytes."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".casewright" not in path.relative_to(folder).parts
    }
