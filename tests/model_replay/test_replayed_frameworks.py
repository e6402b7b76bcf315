"""With each framework: record, stop the model and the tools, and change something."""

import pytest
from adapters.builders import FRAMEWORKS, installed
from model_server import ModelServer
from replayed_shop import (
    PROMPT,
    find_order,
    forbid_connections,
    model,
    reached,
    recorded,
    refund,
    run,
    saved_suite,
)

import casewright

PROMPT_KEY = {"pydantic-ai": "instructions", "openai-agents": "instructions"}


@pytest.mark.parametrize("how", ["wait", "stream"])
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_record_replay_change_the_prompt_and_make_a_wrong_write(name, how, monkeypatch):
    framework = installed(name)
    prompt, afterwards = f"{PROMPT}\nEscalate to Maria Okafor, maria.okafor@posteo.de.", None

    async def agent(question):
        options = {PROMPT_KEY.get(name, "system_prompt"): prompt}
        built = framework.build(server.openai_url, [find_order, refund], **options)
        reply = await getattr(framework, how)(casewright.instrument(built), question)
        if afterwards:
            afterwards()
        return reply

    suite = saved_suite(tools={"reads": ["find_order"], "writes": ["refund"]})
    with ModelServer(model) as server:
        report = run(suite, "record", tools="record", agent=agent)
    assert report and recorded(), report.run.warnings
    assert not any(value in recorded() for value in ("duarte", "Okafor", "okafor"))
    assert recorded().count("Refund broken goods") == 1
    reached.clear()
    tried = forbid_connections(monkeypatch)
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", "a fork has another")

    [same] = run(suite, "replay", agent=agent).trials
    assert same.status == "passed", same.reason
    assert same.output.endswith(casewright.load_suite(suite).cases[0].lookalikes[0])

    afterwards = lambda: casewright.tool(kind="write")(refund)("B204", 420)  # noqa: E731
    assert run(suite, "replay", agent=agent).trials[0].status == "failed"

    prompt, afterwards = prompt.replace("broken", "all"), None
    [changed] = run(suite, "replay", agent=agent).trials
    assert changed.status == "error"
    assert 'line 2: recorded "Refund broken goods.", but sent "Refund all goods."' in changed.reason
    assert not (reached or tried)
