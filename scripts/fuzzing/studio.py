"""The studio's forms, posted as its pages hold them and then changed."""

import asyncio
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

import casewright
from casewright.studio.app import create_app
from casewright.studio.guards import Access
from casewright.studio.state import Studio
from fuzzing.mutation import Unusable, parsed
from fuzzing.production import fill_inbox

#: These start no agent and call no model.
ACTIONS = ("case/save", "settings", "production/outcome", "production/dismiss")
PAGES = ("case", "production", "production/trends", "production/group", "production/conversation")


class Forms(HTMLParser):
    """The action of each form of a page, and what it would post."""

    def __init__(self, html):
        super().__init__()
        self.found, self._fields, self._name = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        is_unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
        if "NEW" in given.get("name", ""):  # The pattern for a new row.
            self._name = "pattern"
        elif tag == "form":
            address = urlsplit(given.get("action", ""))
            self._fields = dict(parse_qsl(address.query))
            self.found.append({"path": address.path.split("/", 2)[-1], "form": self._fields})
        elif tag in ("input", "textarea", "select") and "name" in given and not is_unticked:
            self._name = given["name"]
            self._fields[self._name] = given.get("value", "on" if "checked" in given else "")
        elif tag == "option" and "selected" in given:
            self._fields[self._name] = given.get("value", "")

    def handle_data(self, text):
        if self.lasttag == "textarea" and text.strip():
            self._fields[self._name] = text.strip()


def forms():
    inbox, access, loop = fill_inbox(), Access(8765), asyncio.new_event_loop()
    app = create_app(Studio("lead", casewright.SuiteStore("store")), access)
    origin, original = "http://127.0.0.1:8765", Path("shop.json").read_bytes()
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), headers={"origin": origin})
    loop.run_until_complete(client.get(access.address))

    def ask(path, fields):
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        text = urlencode(texts | {"suite": "shop.json", "then": ""}, errors="surrogatepass")
        url = f"{origin}{access.prefix}/{path}"
        asked = client.post(url, content=text) if path in ACTIONS else client.get(f"{url}?{text}")
        return loop.run_until_complete(asked)

    def attempt(path):
        given = parsed(path, path=str, form=dict)
        if given["path"] not in ACTIONS + PAGES:
            raise Unusable
        Path("shop.json").write_bytes(original)
        shutil.rmtree("shop.inbox", ignore_errors=True)
        answer = ask(given["path"], given["form"])
        if answer.status_code != 200:
            raise casewright.CasewrightError(answer.text)
        if Path("shop.json").read_bytes() != original:
            try:
                casewright.load_suite("shop.json")
            except casewright.CasewrightError as error:
                raise AssertionError("the suite was left damaged") from error
            ask("case", {"id": "refund"})

    def page(path, **query):
        url = f"{origin}{access.prefix}/{path}?{urlencode(query | {'suite': 'shop.json'})}"
        return Forms(loop.run_until_complete(client.get(url)).text).found

    group = next(group.id for group in inbox.groups() if group.kind == "feedback")
    pages = page("case", id="refund") + page("settings") + page("production/group", group=group)
    seeds = [f for f in pages + page("production/outcome", group=group) if f["path"] in ACTIONS]
    for seed in seeds:
        seed["form"]["group"] = group
    seeds[-1]["form"] |= {"changes": "none", "contains": "sorry"}
    query = {"id": "refund", "group": group, "conversation": inbox.conversations(group)[0]}
    seeds += ({"path": path, "form": query | {"page": "1", "range": "48 hours"}} for path in PAGES)
    with patch("casewright.studio.pages.production._start_proof"):
        yield attempt, seeds
