"""The text of the small file through which casewright calls an agent that `init` has found."""

from __future__ import annotations

from pathlib import Path

from casewright.scaffold.find_agent import FoundAgent

_HEAD = '''"""How casewright calls your agent. Edit it if the agent needs more than a message."""

import sys
from importlib import import_module
from pathlib import Path
'''
_SAID = """
def said(history):
    return [(m["role"], m["content"]) for m in history if m["role"] != "tool" and m.get("content")]
"""
#: For each framework, its imports and the function that runs one turn.
_CALLS = {
    "pydantic-ai": (
        "from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart",
        """
async def run(message, history):
    earlier = [
        ModelRequest([UserPromptPart(text)]) if role == "user" else ModelResponse([TextPart(text)])
        for role, text in said(history)
    ]
    if earlier:  # The framework adds system prompts only where there is no history.
        earlier.insert(0, ModelRequest(await agent.system_prompt_parts()))
    return (await agent.run(message, message_history=earlier)).output
""",
    ),
    "LangGraph": (
        "from uuid import uuid4",
        """
async def run(message, history):
    state = {"messages": [*said(history), ("user", message)]}
    result = await agent.ainvoke(state, {"configurable": {"thread_id": uuid4().hex}})
    return result["messages"][-1].content
""",
    ),
    "OpenAI Agents SDK": (
        "from agents import Runner",
        """
async def run(message, history):
    turns = [*said(history), ("user", message)]
    result = await Runner.run(agent, [{"role": role, "content": text} for role, text in turns])
    return result.final_output
""",
    ),
    "Strands": (
        "from threading import Lock",
        """
one_at_a_time = Lock()


def run(message, history):
    with one_at_a_time:  # The agent holds one conversation, which must not reach another trial.
        agent.messages = [{"role": role, "content": [{"text": t}]} for role, t in said(history)]
        return str(agent(message)).strip()
""",
    ),
}


def _one_for_each_conversation(agent: FoundAgent) -> str:
    parameters = ", ".join(dict.fromkeys(["message", "session_id", *agent.takes]))
    arguments = ", ".join(["message", *(f"{name}={name}" for name in agent.takes)])
    method = "" if agent.function == "__call__" else f".{agent.function}"
    return f"""conversations = {{}}


def run({parameters}):
    if session_id not in conversations:  # It may remember, so no two trials share one.
        conversations[session_id] = module.{agent.maker}()
    return conversations[session_id]{method}({arguments})
"""


def entry_text(agent: FoundAgent, folder: Path) -> str:
    """Return a module whose `run` calls the agent, with its framework instrumented."""
    imports, call = _CALLS[agent.framework] if agent.framework and not agent.function else ("", "")
    lines = [_HEAD, *filter(None, [imports])]
    if agent.target:
        lines += ["", "import casewright"] if imports else ["import casewright"]
    root = agent.root.relative_to(folder).as_posix()
    lines += [
        "",
        f"sys.path.insert(0, str(Path(__file__).parent{'' if root == '.' else f' / {root!r}'}))",
        f"module = import_module({agent.module!r})",
    ]
    if agent.target:
        target = f"module.{agent.target}{'()' if agent.is_factory else ''}"
        lines.append(f"agent = casewright.instrument({target})")
    if agent.maker:
        return "\n".join([*lines, _one_for_each_conversation(agent)])
    if agent.function:
        return "\n".join([*lines, f"run = module.{agent.function}", ""])
    return "\n".join([*lines, "", _SAID, call])
