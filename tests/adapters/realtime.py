"""A scripted model on loopback that speaks OpenAI's Realtime API."""

import json
from contextlib import asynccontextmanager, suppress
from itertools import count

import pytest


@asynccontextmanager
async def serving(*calls):
    """Makes one call in each reply. Gives its address, and a list of what the tools told it."""
    sockets = pytest.importorskip("websockets", reason="websockets is not installed")
    pending, told, numbers = list(calls), [], count()

    def reply():
        id = f"reply-{next(numbers)}"
        at = {"response_id": id, "item_id": f"item-{id}", "output_index": 0}
        yield "response.created", {"response": {"id": id, "status": "in_progress", "output": []}}
        items = []
        if pending:
            name, args = pending.pop(0)
            call = {"call_id": f"call-{id}", "name": name, "arguments": json.dumps(args)}
            items = [{"type": "function_call", "id": at["item_id"], "status": "completed", **call}]
            yield "response.function_call_arguments.done", at | call
            yield "response.output_item.done", at | {"item": items[0]}
        else:
            yield "response.output_text.done", at | {"content_index": 0, "text": "Done"}
        yield "response.done", {"response": {"id": id, "status": "completed", "output": items}}

    async def talk(socket):
        async def send(kind, fields):
            await socket.send(json.dumps({"type": kind, "event_id": "event", **fields}))

        session = {"session": {"type": "realtime", "model": "gpt-realtime"}}
        with suppress(sockets.ConnectionClosed):
            await send("session.created", session)
            async for message in socket:
                heard = json.loads(message)
                if heard["type"] == "session.update":
                    await send("session.updated", session)
                elif heard["type"] == "response.create":
                    for event in reply():
                        await send(*event)
                elif "output" in heard.get("item", ()):
                    told.append(heard["item"]["output"])

    async with sockets.serve(talk, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", told
