import gzip
import json
import os
import shlex
from pathlib import Path

import otlp_spans
import pyarrow
import pyarrow.parquet
import pytest
from model_server import ModelServer, Reply

from casewright import Suite, init_project, run_suite
from casewright.cli.main import dispatch
from casewright.scaffold import project_files

TOOL = '''
def find_order(order_id: str) -> str:
    """Look an order up."""
    return "shipped"
'''
PLAIN = f"""
import casewright

@casewright.tool(kind="read"){TOOL}
def answer(question):
    return f"It has {{find_order(question.split()[-1])}}."
"""
#: Each framework's file and its text. `URL` stands for the model's.
PROJECTS = {
    "pydantic-ai": (
        "src/shop_one/agent.py",
        f"""
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url="URL", api_key="none"))
helper: Agent = Agent[None, str](model, system_prompt="Be brief.")
@helper.tool_plain{TOOL}""",
    ),
    "LangGraph": (
        "app/shop_graph.py",
        f"""
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
{TOOL}
llm = ChatOpenAI(model="gpt-4o-mini", base_url="URL", api_key="none").bind_tools([find_order])
def chat(state):
    return {{"messages": [llm.invoke([("system", "Be brief."), *state["messages"]])]}}
def build():
    graph = StateGraph(MessagesState).add_node(chat).add_node(ToolNode([find_order]))
    graph.add_edge(START, "chat").add_edge("tools", "chat")
    return graph.add_conditional_edges("chat", tools_condition).compile()
""",
    ),
    "OpenAI Agents SDK": (
        "shop_desk.py",
        f"""
import agents
from openai import AsyncOpenAI
agents.set_trace_processors([])
@agents.function_tool{TOOL}
client = AsyncOpenAI(base_url="URL", api_key="none")
model = agents.OpenAIChatCompletionsModel("gpt-4o-mini", client)
billing = agents.Agent(name="billing", model=model)
desk = agents.Agent("desk", instructions="Be brief.", model=model, tools=[find_order])
""",
    ),
    "Strands": (
        "shop_bot.py",
        f"""
from strands import Agent as Bot, tool
from strands.models.openai import OpenAIModel
@tool{TOOL}
model = OpenAIModel(model_id="gpt-4o-mini", client_args={{"base_url": "URL", "api_key": "none"}})
bot = Bot(model=model, tools=[find_order], system_prompt="Be brief.", callback_handler=None)
""",
    ),
}
CALL = {"id": "a", "function": {"name": "find_order", "arguments": '{"order_id": "B204"}'}}
CHAT = {
    "messages": [
        {"role": "user", "content": "Where is order B204"},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "a", "content": "shipped"},
        {"role": "assistant", "content": "It has shipped."},
    ]
}


def model(request):
    if request["messages"][-1]["role"] == "tool":
        return "It has shipped."
    return Reply("", tool_calls=[("find_order", {"order_id": "B204"})])


@pytest.mark.parametrize("framework", PROJECTS)
def test_each_frameworks_agent_is_called_with_its_tools_seen(framework, write):
    file, text = PROJECTS[framework]
    with ModelServer(model) as server:
        write(file, text.replace("URL", server.openai_url))
        write("src/shop_one/__init__.py", "")
        start = init_project()
        assert start.agents[0].framework == framework and not start.warnings
        cases = [{"id": c, "turns": [{"input": f"{c} one"}, {"input": f"{c} two"}]} for c in "ab"]
        expect = {"tools": ["find_order"], "contains": ["shipped"]}
        suite = Suite(name="s", agent=start.commands[0][-1], cases=cases, expect=expect)
        assert run_suite(suite, isolation="inline", concurrency=1).summary.passed == 2
    last = json.dumps(server.requests[-1].body["messages"])
    assert "Be brief." in last and "b one" in last and "a one" not in last


@pytest.mark.parametrize(("folder", "has_traces"), [(".", False), ("my app", True)])
def test_the_three_commands_work_as_printed(folder, has_traces, write, cli, capsys):
    write(f"{folder}/support.py", PLAIN)
    write(f"{folder}/package.json", '{"name": "shop"}')
    write(f"{folder}/baseline.json", "mine")
    if has_traces:
        write(f"{folder}/logs/chats.jsonl", json.dumps(CHAT))
    assert dispatch(["init", folder]) == 0
    lines = capsys.readouterr().out.splitlines()
    first, second, third = (shlex.split(line)[2:] for line in lines if line.startswith("Next: "))
    assert ("from-traces" in first) == has_traces
    cli(*first, input="Where is order B204\n")
    assert dispatch(second) == dispatch(third) == 0
    assert Path(folder, "baseline.json").read_text() == "mine"
    write(f"{folder}/support.py", PLAIN.replace("find_order(question.split()[-1])", "'Z999'"))
    assert dispatch(third) == 1


def test_no_code_runs_and_what_is_not_the_projects_is_passed_over(write):
    write("support.py", "open('ran', 'w')\n" + PLAIN)
    write("env/pyvenv.cfg", "")
    for folder in "env/lib", ".tox", "node_modules", "tests":
        write(f"{folder}/agent.py", PROJECTS["Strands"][1])
    write("broken_agent.py", "def run(message:")
    write("deep_agent.py", "x = " + "-" * 100_000 + "1")
    Path("binary_agent.py").write_bytes(b"\xff\0")
    write("traces.json", "[" * 100_000)
    Path("loop").symlink_to(".")
    os.mkfifo("pipe_agent.py")
    start = init_project()
    assert ([agent.reference for agent in start.agents], start.traces) == (["support:answer"], [])
    assert not Path("ran").exists()


def test_a_second_look_replaces_nothing(write):
    write(*PROJECTS["Strands"])
    written = init_project().written
    for path in written:
        path.write_text("mine")
    assert init_project().written == []
    assert [path.read_text() for path in written] == ["mine"]


def test_traces_are_not_played_to_tools_that_would_run_for_real(write):
    write("support.py", PLAIN.replace('@casewright.tool(kind="read")', ""))
    write("chats.jsonl", json.dumps(CHAT))
    start = init_project()
    assert start.commands[0][0] == "record" and "@casewright.tool" in start.warnings[0]


def test_a_projects_own_function_is_preferred_to_its_agent(write):
    write("bot.py", PROJECTS["Strands"][1] + "def reply(text):\n    return str(bot(text))\n")
    assert init_project().agents[0].reference == "bot:reply"
    assert "(module.bot)\nrun = module.reply" in Path("casewright_agent.py").read_text()


DESK = """
class Desk:
    def __init__(self, name="shop"):
        self.heard = []
    async def answer(self, message, params=None):
        self.heard.append(message)
        return f"{params['who']}: {' '.join(self.heard)}."
"""
NAMED_DESK = DESK.replace('name="shop"', "name")
CLOSURE = """
def build():
    heard = []
    def reply(text, *, params):
        heard.append(text)
        return f"{params['who']}: {' '.join(heard)}."
    return reply
"""


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (DESK + "desk = Desk()\n", "Desk.answer"),
        (DESK.replace("answer", "__call__"), "Desk"),
        (NAMED_DESK + "def make():\n    desk = Desk('a')\n    return desk\n", "make.answer"),
        (CLOSURE, "build"),
    ],
)
def test_a_class_or_a_factory_gives_each_conversation_its_own_agent(text, name, write):
    module = f"agent_{name.replace('.', '_')}"
    write(f"{module}.py", text)
    start = init_project()
    assert start.agents[0].reference == f"{module}:{name}"
    cases = [
        {"id": c, "params": {"who": c}, "turns": [{"input": f"{c}1"}, {"input": f"{c}2"}]}
        | {"expect": {"equals": f"{c}: {c}1 {c}2."}}
        for c in "ab"
    ]
    suite = Suite(name="s", agent=start.commands[0][-1], cases=cases)
    assert run_suite(suite, isolation="inline").summary.passed == 2


def test_what_needs_arguments_is_found_only_where_the_module_makes_it(write):
    write("desk_agent.py", NAMED_DESK)
    assert init_project().agents == []
    write("desk_agent.py", NAMED_DESK + "desk = Desk('a')\n")
    assert init_project().commands[0][-1] == "desk_agent:desk.answer"
    built = "def build(model):\n    return Agent(model)\nbot = build('a')\n"
    write("desk_agent.py", f"from pydantic_ai import Agent\n{built}")
    assert init_project().agents[0].reference == "desk_agent:bot"


@pytest.mark.parametrize("read_whole", [2_000_000, 700])
def test_packed_traces_are_found_and_other_packed_files_are_not(read_whole, monkeypatch):
    monkeypatch.setattr(project_files, "_MOST_BYTES_READ_WHOLE", read_whole)
    message = otlp_spans.protobuf([span for n in range(1, 9) for span in otlp_spans.run(n)])
    chat = {"messages": [{"role": role, "content": "Hi"} for role in ("user", "assistant")]}
    Path("a.jsonl.gz").write_bytes(gzip.compress(f"{json.dumps(CHAT)}\n".encode() * 9))
    Path("b.pb").write_bytes(message)
    Path("c.binpb").write_bytes(len(message).to_bytes(4) + message)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([chat]), "d.parquet")
    pyarrow.parquet.write_table(pyarrow.table({"price": [1, 2]}), "prices.parquet")
    Path("zeros.gz").write_bytes(gzip.compress(bytes(3_000_000)))
    Path("cut.gz").write_bytes(Path("a.jsonl.gz").read_bytes()[:40])
    Path("model.pb").write_bytes(b"\x08\x01\x12\x04test" * 200)
    found = [path.name for path in init_project().traces]
    assert found == ["a.jsonl.gz", "b.pb", "c.binpb", "d.parquet"]


def test_traces_with_no_agent_still_give_cases(write):
    write("chats.jsonl", json.dumps(CHAT))
    assert [dispatch(command) for command in init_project().commands] == [0, 0, 0]


def test_an_empty_folder_gets_only_the_starter(capsys):
    assert dispatch(["init"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        *(f"wrote {name}" for name in ("starter_agent.py", "suite.schema.json", "suite.yaml")),
        "Next: casewright run suite.yaml",
    ]
