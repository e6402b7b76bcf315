"""A recording of model calls from an earlier release still replays. No sample is ever edited."""

import shutil
from pathlib import Path

import pytest
from model_clients import openai_client

import casewright

SAMPLES = sorted(Path(__file__).with_name("model_recordings").glob("*.json"))


def agent(text, url="http://127.0.0.1"):
    system = {"role": "system", "content": "Be brief.\nEscalate to maria.okafor@posteo.de."}
    create, messages = openai_client(url).chat.completions.create, [system]
    first = create(model="gpt-4o-mini", messages=messages).choices[0].message.content
    messages += {"role": "assistant", "content": first}, {"role": "user", "content": text}
    chunks = create(model="gpt-4o-mini", messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def suite_for(agent):
    case = casewright.Case(id="who", input="Who?", expect={"matches": "^Ask maria.okafor"})
    return casewright.Suite(name="shop", agent=agent, cases=[case], max_recording_age_days=36_500)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_recording_replays(sample, project):
    (folder := project / "model_calls/shop").mkdir(parents=True)
    shutil.copy(sample, folder / "who.json")
    report = casewright.run_suite(suite_for(agent), model_calls="replay", run_history=False)
    assert report and report.summary.model_calls.replayed == 2
