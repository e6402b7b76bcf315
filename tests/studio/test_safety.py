"""Who may talk to the studio, and what they can reach through it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path

import httpx

from casewright import limits, load_suite

MARKUP = "</textarea></title>'\"><img id=planted src=x><script>document.title=1</script>{{7*7}}"


def routes(method):
    from casewright.studio.app import PAGES

    return [path for module in PAGES for verb, path, _ in module.router.routes if verb == method]


def contents(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and not f.name.endswith(("-shm", "-wal")))
    return {file: file.read_bytes() for file in files}


def test_it_listens_on_loopback_and_needs_its_host_and_token(studio):
    port = httpx.URL(studio.origin).port
    sockets = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    listening = [s[1] for s in sockets if s[1].endswith(f":{port:04X}") and s[3] == "0A"]
    assert listening == [f"0100007F:{port:04X}"]

    for address in (studio.address, studio.base):
        for host in (f"rebound.test:{port}", "127.0.0.1", f"localhost.rebound.test:{port}"):
            assert studio.client.get(address, headers={"Host": host}).status_code == 421
    with httpx.Client(headers={"Origin": studio.origin}, trust_env=False) as stranger:
        for address in (studio.origin, f"{studio.address}x", studio.base + "static/studio.js"):
            answer = stranger.get(address)
            assert (answer.status_code, answer.headers.get("set-cookie")) == (403, None)
        for method in ("GET", "POST"):
            codes = {stranger.request(method, studio.base + p).status_code for p in routes(method)}
            assert codes == {403}


def test_every_action_needs_the_studios_own_origin(studio):
    studio.client.headers.pop("Origin")
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        sent = (studio.client.post(studio.base + path, headers=origin) for path in routes("POST"))
        assert {answer.status_code for answer in sent} == {403}


def test_a_page_on_another_local_port_can_neither_write_nor_get_the_cookie(tab, studio, shop):
    cookies, target = [], f"{studio.base}suite/delete?suite=support.yaml"

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200), self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f"<form method=post action={target}><button>Go</button>".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        tab.page.goto(f"http://127.0.0.1:{server.server_port}/")
        tab.go("Go")
        server.shutdown()

    tab.sees("Only the studio's own pages may change anything.")
    assert shop.exists()
    assert set(cookies) == {None}
    (cookie,) = tab.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")


def test_no_get_changes_anything(studio, shop, cli, project):
    cli("run", shop), cli("suite", "approve", shop, "--store", "store", "--approver", "lead")
    before = contents(project)
    query = {"suite": "support.yaml", "id": "refund", "run": 1, "old": 1, "new": 1, "name": "x"}
    for path in routes("GET") + routes("POST"):
        answer = studio.client.get(studio.base + path, params=query | {"version": "support@1"})
        assert answer.status_code in ((200, 404, 422) if path in routes("GET") else (404,)), path
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "unsafe" not in answer.headers["content-security-policy"]
    assert contents(project) == before


def test_nonsense_in_any_field_is_never_a_crash(studio, shop, cli):
    cli("run", shop)
    names = "id run old new page turn check trial job chat upload number version seen base status"
    for value in ("", "-1", "1", "refund", "{}", "\0../é"):
        form = dict.fromkeys(f"{names} to into like name mark result".split(), value)
        form["suite"] = "support.yaml"
        for path in routes("GET"):
            assert studio.client.get(studio.base + path, params=form).status_code < 500, path
        for path in set(routes("POST")) - {"suite/delete", "cases/delete", "chat/start"}:
            if not path.endswith(("run", "audit")):
                assert studio.client.post(studio.base + path, data=form).status_code < 500, path


def test_text_stays_text_and_nothing_is_loaded_from_elsewhere(tab, studio, write, cli):
    agent = """
        import casewright

        @casewright.tool
        def look(text):
            return text

        def run(message):
            return look(message)
    """
    write("echo.py", agent)
    case = dict.fromkeys(("id", "title", "description", "domain", "input"), MARKUP)
    case |= {"tags": [MARKUP], "params": {MARKUP: MARKUP}, "expect": {"equals": f"{MARKUP}!"}}
    case |= {"metadata": {"rejected_output": MARKUP}}
    case |= {"review": {"status": "needs_review", "notes": MARKUP}}
    cases = [case, case | {"id": "twin", "expect": {"equals": "no"}}]
    path = write("e.json", json.dumps({"name": "e", "agent": "echo:run", "cases": cases}))
    cli("run", path, "--name", MARKUP, code=1)
    asked, page = [], tab.page
    page.on("request", lambda request: asked.append(request.url))

    def is_inert():
        tab.expect(page.locator("[data-load]")).to_have_count(0)
        assert "<img id=planted" in page.inner_text("body")
        return page.locator("#planted, body script").count() == 0

    query = httpx.QueryParams(id=MARKUP, run=1, q="planted")
    for name in [
        "suite",
        "search",
        "case",
        "review",
        "duplicates",
        "versions",
        "runs",
        "run",
        "result",
    ]:
        tab.open(name, str(query), suite="e.json")
        assert is_inert(), name
    tab.open("chat", suite="e.json")
    tab.go("Start chat")
    tab.say(MARKUP)
    tab.sees("Change answer")
    assert is_inert()
    tab.open("bring")
    feedback = {"feedback_id": "f", "input": MARKUP, "output": MARKUP, "rating": "negative"}
    tab.upload(write("f.json", json.dumps([feedback])))
    page.locator("[data-peek]").click()
    tab.sees("What will be masked")
    assert is_inert()
    assert all(url.startswith(studio.base) for url in asked)


def test_paths_stay_inside_the_project(studio, shop, project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "secret.yaml"
    outside.write_text(shop.read_text().replace("name: support", "name: secret"))
    before = contents(outside.parent)
    (project / "link.yaml").symlink_to(outside)
    (project / "suites").symlink_to(outside.parent)

    for key in (
        outside,
        f"../{outside.parent.name}/secret.yaml",
        "link.yaml",
        "suites/secret.yaml",
    ):
        studio.get("suite", 404, suite=key)
        studio.post("suite/delete", 404, suite=key)
        studio.post("cases/move", 404, id="refund", to=key)
    studio.post("suite/new", 422, name="../escape", like="support.yaml")
    studio.post("suite/new", 422, name="through-the-link")
    studio.get("version", 404, version=f"../{outside.parent.name}@1")
    studio.get("static/..%2Fapp.py", 404)
    name = {"name": str(outside.with_suffix(".json"))}
    assert studio.client.post(f"{studio.base}upload/file", params=name, content="[]").is_success
    assert contents(outside.parent) == before


def test_the_browser_cannot_choose_code_to_import(tab, studio, shop, write):
    write("planted.py", "open('imported', 'w')")
    code = {"agent": "planted:run", "imports": "planted", "setup": "planted:run"}
    studio.post("suite/new", name="fresh", like="support.yaml", **code)
    assert load_suite("fresh.yaml").agent == "support_agent:run"
    assert "planted" not in Path("fresh.yaml").read_text()
    studio.get("case/row", 422, check="planted:run", name="check.0")
    studio.client.post(f"{studio.base}upload/file?name=planted.py", content="x").read()
    tab.open("bring")
    suite = code | {"name": "x", "imports": ["planted"], "cases": [{"id": "a", "input": "x"}]}
    tab.upload(write(".x.json", json.dumps(suite)))
    tab.page.goto(studio.origin + studio.post("suite/run", **code)["go"])
    tab.sees("2 cases passed")
    assert not Path("imported").exists()


def test_an_upload_has_a_stated_limit(tab, studio):
    tab.open("bring")
    tab.sees(f"Up to {limits.MAX_UPLOAD_BYTES // limits.MB} MB each")
    with Path("large.jsonl").open("wb") as file:
        file.truncate(limits.MAX_UPLOAD_BYTES + 1)
    tab.field("Files to upload").set_input_files("large.jsonl")
    tab.sees(re.compile("large.jsonl is larger than the limit"))

    # The server counts for itself, even where no length is stated.
    chunks = (bytes(limits.MB) for _ in range(limits.MAX_UPLOAD_BYTES // limits.MB + 1))
    answer = studio.client.post(f"{studio.base}upload/file?name=a.jsonl", content=chunks)
    assert answer.status_code == 413


def test_an_uploaded_file_replaces_none_of_another_name(studio):
    address = f"{studio.base}upload/file"
    first = studio.client.post(address, params={"name": "a+b.csv"}, content=b"input\nhi")
    upload = httpx.URL(first.json()["go"]).params["upload"]
    for name, status in (("a+b.csv", 200), ("a&b.csv", 422)):
        sent = studio.client.post(address, params={"name": name, "upload": upload}, content=b"x")
        assert sent.status_code == status


def test_an_unreadable_upload_is_explained(studio):
    broken = b"", b"\xff\xfe\x00", b'{"a":', b"PK\x03\x04"
    for name, content in product(("a.json", "a.csv", "a.xlsx"), broken):
        sent = studio.client.post(f"{studio.base}upload/file?name={name}", content=content)
        page = studio.client.get(studio.origin + sent.json()["go"]).text
        assert "These files give no case" in page or "Say what they mean" in page
        assert "casewright-upload-" not in page


def test_an_unsaved_chat_outlasts_the_studio(tab, studio, project):
    tab.open("chat")
    tab.go("Start chat")
    tab.say("How long does a refund take?")
    tab.sees("Change answer")
    studio.stop()
    [kept] = project.glob(".casewright/chats/*.yaml")
    assert "How long does a refund take?" in kept.read_text()


def test_its_address_is_not_masked_in_ci(monkeypatch, request):
    monkeypatch.setenv("CI", "true")
    assert "Refund time" in request.getfixturevalue("studio").get("suite")
