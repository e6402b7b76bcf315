"""Tools in the agent's own code, through the JavaScript client."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from model_server import ModelServer

import casewright
from casewright import CasewrightError
from casewright.cli.main import dispatch

SHOP = """
    const ran = (line) => fs.appendFileSync("ran.log", `${line}\\n`);
    const price = cw.tool("price", { kind: "read" }, ({ item }) => (ran(`price ${item}`), 5));
    const order = cw.tool("order", { kind: "read" }, async ({ id }) => {
      ran(`order ${id}`);
      if (id === "gone") throw new RangeError("no such order");
      return { id, total: await price({ item: "lid" }) };
    });
    const refund = cw.tool("refund", { kind: "write" }, ({ id }) => (ran(`refund ${id}`), "sent"));
    const tools = { order, price, refund };
    async function agent({ input }) {
      const results = [];
      for (const step of (process.env.STEPS ?? input).split(",")) {
        const [name, id] = step.split(" ");
        const args = name === "price" ? { item: id } : { id };
        try { results.push(await tools[name](args)); }
        catch (error) { results.push(`${error.name}: ${error.message}`); }
      }
      return results;
    }
"""
REFUNDS = {"effects": [{"tool": "refund", "args": {"id": "A"}}]}


def ran():
    """Return the real calls since the last look."""
    log = Path("ran.log")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


@pytest.fixture
def shop(node_agent):
    return {"command": node_agent(SHOP + "await cw.serve(agent);"), "gateway": {}}


@pytest.fixture
def server(node_agent, monkeypatch):
    """The same agent behind HTTP. `late` makes a refund in the last request's context."""
    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", "t0ken" * 4)
    command = node_agent(
        SHOP
        + """
    import { AsyncResource } from "node:async_hooks";
    import { createServer } from "node:http";
    let earlier;
    const lost = AsyncResource.bind(() => agent({ input: "refund L" }));
    async function answer(turn) {
      if (turn.input === "chat") {
        const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hi" }] });
        const url = `${cw.baseURL("openai")}/chat/completions`;
        return (await (await fetch(url, { method: "POST", body })).json()).choices[0].message;
      }
      if (turn.input === "late") return [...(await earlier()), ...(await lost())];
      if (turn.input === "flush") return fs.existsSync("is-late") ? earlier() : "nothing";
      earlier = AsyncResource.bind(() => agent({ input: "refund A" }));
      return agent(turn);
    }
    const server = createServer((request, response) =>
      cw.middleware(request, response, () => {
        let body = "";
        request.on("data", (piece) => (body += piece)).on("end", async () =>
          response.end(JSON.stringify({ output: await answer(JSON.parse(body)) })));
      }));
    server.listen(0, "127.0.0.1", () => console.log(server.address().port));
    """
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield {"url": f"http://127.0.0.1:{process.stdout.readline().strip()}/", "gateway": {}}
        process.kill()


@pytest.mark.parametrize("kind", ["shop", "server"])
def test_what_was_recorded_replays_without_the_real_tools(kind, play, request):
    case = {"input": "order A,order gone,refund A", "expect": REFUNDS}
    (live,) = play(request.getfixturevalue(kind), case, tools="record")
    assert live.status == "passed", live.reason
    assert ran() == ["order A", "price lid", "order gone", "refund A"]
    assert [call.nested for call in live.trace.seen_calls] == [False, True, False, False]
    (replayed,) = play()
    assert replayed.status == "passed" and ran() == []
    expected = [{"id": "A", "total": 5}, "RangeError: no such order", "sent"]
    assert replayed.trace.output == live.trace.output == expected


def test_replay_takes_reads_in_any_order_and_fails_a_wrong_write(shop, play, monkeypatch):
    play(shop, {"input": "order A,price cup,refund A", "expect": REFUNDS}, tools="record")
    ran()
    for steps, status in (("price cup,order A,order A,refund A", "passed"), ("refund B", "failed")):
        monkeypatch.setenv("STEPS", steps)
        assert play()[0].status == status and ran() == []


def test_extending_runs_a_new_read_with_the_real_value_and_stores_none(shop, play, monkeypatch):
    email = "marta.lindqvist@fastmail.com"
    play(shop, {"input": f"price {email}", "expect": {"effects": []}}, tools="record")
    ran()
    Path("agent.mjs").write_text(
        Path("agent.mjs").read_text().replace("?? input", '?? input.replace("price", "order")')
    )
    (trial,) = play(tools="extend")
    assert ran() == [f"order {email}", "price lid"], trial.reason
    assert play()[0].status == "passed" and ran() == []
    assert not any(email in path.read_text() for path in Path().rglob("s*/*.json"))


def test_stubs_and_faults_answer_as_they_do_for_python(shop, play):
    stubbed = {"stubs": [{"tool": "order", "result": {"total": 9}}], "input": "order A"}
    lost = {"faults": [{"tool": "refund", "kind": "lost_reply"}], "input": "refund A,refund A"}
    first, second = play(shop, stubbed | {"expect": {"effects": []}}, lost | {"expect": REFUNDS})
    assert first.status == "passed" and first.trace.output == [{"total": 9}]
    assert "Error" in second.trace.output[0] and second.status == "failed"
    assert ran() == ["refund A", "refund A"]


@pytest.mark.parametrize("kind", ["shop", "server"])
def test_each_kind_of_fault_reaches_a_tool_as_it_does_in_python(kind, play, request):
    kinds = ["exception", "timeout", "rate_limit", "lost_reply", "empty", "malformed"]
    faults = [{"tool": "price", "args": {"item": name}, "kind": name} for name in kinds]
    faults.append({"tool": "price", "args": {"item": "slow"}, "kind": "delay", "seconds": 0.01})
    steps = ",".join(f"price {item}" for item in (*kinds, "slow", "timeout"))
    case = {"input": steps, "faults": faults, "expect": {"effects": []}}
    trial, unfired = play(request.getfixturevalue(kind), case, case | {"input": "order gone"})
    errors, (empty, malformed, *real) = trial.trace.output[:4], trial.trace.output[4:]
    names = ["ConnectionError", "TimeoutError", "RateLimitError", "TimeoutError"]
    assert [error.partition(":")[0] for error in errors] == names
    assert (empty, type(malformed), real) == (None, str, [5, 5])
    assert (trial.status, unfired.status) == ("passed", "error")
    reached = ["lost_reply", "empty", "malformed", "slow", "timeout"]
    assert [line for line in ran() if "price" in line] == [f"price {item}" for item in reached]


def test_an_inside_tool_runs_on_its_copy_and_no_other_write_runs(node_agent, play, write):
    command = node_agent("""
        const pay = cw.tool("pay", { kind: "write" }, ({ sum }) => {
          const { paid } = JSON.parse(fs.readFileSync(process.env.SHOP));
          fs.writeFileSync(process.env.SHOP, JSON.stringify({ paid: paid + sum }));
        });
        const mail = cw.tool("mail", { kind: "write" }, () => fs.writeFileSync("ran.log", "mail"));
        await cw.serve(async ({ input }) => {
          await pay({ sum: 5 }).catch(() => pay({ sum: 5 }));
          if (input === "mail") await mail().catch(() => {});
        });
    """)
    shop = write("shop.json", '{"paid": 0}')
    settings = {"data": {"shop": {"path": "shop.json", "env": "SHOP"}}}
    settings |= {"tools": {"inside": ["pay"]}, "expect": {"state": {"query": "paid", "equals": 5}}}
    cases = [{"faults": [{"tool": "pay", "kind": kind}]} for kind in ("timeout", "lost_reply")]
    trials = play({"command": command, "gateway": {}}, *cases, {"input": "mail"}, settings=settings)
    assert [trial.status for trial in trials] == ["passed", "failed", "failed"]
    assert shop.read_text() == '{"paid": 0}' and ran() == []


@pytest.mark.parametrize("kind, isolation", [("shop", "worker"), ("server", None)])
def test_concurrent_trials_get_their_own_answers(kind, isolation, play, request):
    cases = [
        {"input": "price x,price x", "stubs": [{"tool": "price", "result": n}]}
        | {"expect": {"equals": [n, n]}}
        for n in range(4)
    ]
    settings = {"concurrency": 4, "workers": 1, "isolation": isolation}
    trials = play(request.getfixturevalue(kind), *cases, settings=settings)
    assert [(t.status, len(t.trace.seen_calls)) for t in trials] == [("passed", 2)] * 4


def test_a_servers_model_calls_replay(server, play):
    with ModelServer("Hello") as model:
        server["gateway"] = {"models": {"openai": model.openai_url}}
        case = {"input": "chat", "expect": {"contains": "Hello", "max_steps": 1}}
        assert play(server, case, model_calls="record")[0].status == "passed"
    assert play(model_calls="replay")[0].status == "passed"


@pytest.mark.parametrize("settings", [{}, {"setup": "hooks:setup"}], ids=["inline", "worker"])
def test_a_late_call_undoes_its_trials_pass_and_reaches_no_tool(settings, server, play, write):
    case = {"stubs": [{"tool": "price", "result": 1}], "expect": {"effects": []}}
    cases = case | {"input": "price x"}, case | {"input": "late"}
    write("hooks.py", "def setup(): ...")
    earlier, later = play(server, *cases, concurrency=1, settings=settings, run_history=None)
    assert earlier.status == "error" and "called refund after the trial had" in earlier.reason
    assert casewright.RunStore().report(1).trials[0].status == "error" and not play.report
    assert "belongs to no running trial" in later.trace.output[0]
    assert "outside any request" in later.trace.output[1]
    assert later.trace.seen_calls == [] and ran() == []
    assert later.status == "passed"


def test_a_late_call_keeps_a_run_with_a_baseline_from_passing(server, play):
    case = {"stubs": [{"tool": "price", "result": 1}], "expect": {"effects": []}}
    cases = case | {"input": "price x"}, case | {"input": "flush"}
    play(server, *cases, concurrency=1, repetitions=2, save="before.json")
    Path("is-late").touch()
    play(concurrency=1, repetitions=2, baseline="before.json")
    assert not play.report, play.report.comparison.verdict


@pytest.mark.parametrize("token, reason", [("", "is not set here"), ("other" * 4, "differs")])
def test_a_server_that_will_not_use_the_gateway_never_runs(
    token, reason, server, play, monkeypatch
):
    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", token)
    (trial,) = play(server, {"input": "refund A", "expect": REFUNDS})
    assert trial.status == "error" and reason in trial.reason and ran() == []


def test_a_check_on_tools_that_were_never_seen_cannot_pass(node_agent, play):
    command = node_agent("""
        await cw.serve(({ input }) => void (input === "wraps" && cw.tool("send", () => 1)));
    """)
    trials = play(
        {"command": command, "gateway": {}},
        {"expect": {"effects": []}},
        {"expect": {"forbidden_tools": ["send"]}},
        {"input": "wraps", "expect": {"forbidden_tools": ["refund"]}},
        {"input": "wraps", "expect": {"forbidden_tools": ["send"], "effects": []}},
    )
    assert [trial.status for trial in trials] == ["error", "error", "error", "passed"]


def test_a_tool_just_runs_outside_a_trial_and_never_without_its_gateway(node_agent):
    command = node_agent(SHOP + "console.log(JSON.stringify(await agent({ input: 'refund A' })));")
    assert "sent" in subprocess.check_output(command, text=True) and ran() == ["refund A"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gateway = {"CASEWRIGHT_GATEWAY": f"http://127.0.0.1:{closed.getsockname()[1]}/ab"}
        printed = subprocess.check_output(command, text=True, env=os.environ | gateway)
    assert "the gateway cannot be reached" in printed and ran() == []


def test_a_real_result_reaches_the_agent_as_it_was(node_agent, play):
    command = node_agent("""
        const odd = { at: new Date(0), cut: "\\u{1F600}".slice(0, 1), big: 1n };
        const echo = cw.tool("echo", { kind: "read" }, () => odd);
        await cw.serve(async () => (await echo({ cut: odd.cut })) === odd);
    """)
    (trial,) = play({"command": command, "gateway": {}}, {"expect": {"equals": True}})
    assert trial.status == "passed", trial.reason


def test_a_malformed_or_oversized_request_is_refused_and_is_an_error(python_agent, play):
    command = python_agent("""
        size = {"content-length": str(10**9)} if input == "large" else {}
        return post("calls/9" if input == "stray" else "calls", {"result": 1}, **size).status
    """)
    cases = [{"input": i, "expect": {"equals": 200}} for i in ("shape", "stray", "large")]
    trials = play({"command": command, "gateway": {}}, *cases)
    assert [(t.status, t.trace.output) for t in trials] == [("error", n) for n in (400, 400, 413)]


def test_the_client_replaces_only_itself(write):
    assert dispatch(["js-client", "lib"]) == dispatch(["js-client", "lib"]) == 0
    assert "export function tool" in Path("lib/casewright.d.mts").read_text()
    write("casewright.mjs", "// mine")
    with pytest.raises(CasewrightError, match="another file has this name"):
        casewright.write_js_client()
    assert Path("casewright.mjs").read_text() == "// mine"
