import json

import pytest

from casewright import Suite, audit, save_suite


def chat(id, question, *tools, results=None, **keys):
    """One line of an OpenAI chat log. A list among `tools` is called at once."""
    questions = question if isinstance(question, list) else [question]
    messages = []
    for earlier in questions[:-1]:
        messages += [{"role": "user", "content": earlier}, {"role": "assistant", "content": "Hi."}]
    messages.append({"role": "user", "content": questions[-1]})
    for step, names in enumerate(tools):
        names = {f"c{step}{n}": n for n in (names if isinstance(names, list) else [names])}
        calls = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": "{}"}}
            for key, name in names.items()
        ]
        messages.append({"role": "assistant", "tool_calls": calls})
        for key, name in names.items():
            result = json.dumps((results or {}).get(name, "ok"))
            messages.append({"role": "tool", "tool_call_id": key, "content": result})
    messages.append({"role": "assistant", "content": "Done."})
    return {"messages": messages, **keys} | ({"id": id} if id else {})


class Shop:
    chat = staticmethod(chat)

    def __init__(self, folder):
        self.log = folder / "traces" / "log.jsonl"
        self.log.parent.mkdir()

    def traffic(self, *chats):
        self.log.write_text("".join(json.dumps(each) + "\n" for each in chats), encoding="utf-8")

    def suite(self, *cases, **settings):
        cases = [{"id": f"c{n}", "input": "Where is my parcel?"} | c for n, c in enumerate(cases)]
        save_suite(Suite(name="s", cases=cases, **settings), "s.yaml", force=True)

    def audit(self, **options):
        return audit("s.yaml", traces="traces", **options)

    def gaps(self, kind, **options):
        found = self.audit(**options).coverage.gaps
        return [(gap.name, gap.size) for gap in found if gap.kind == kind]


@pytest.fixture
def shop(project):
    return Shop(project)
