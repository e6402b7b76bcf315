"""Install casewright as a user would, into clean environments outside the checkout, and use it.

    .venv/bin/python scripts/check_installs.py [--oldest] [NAME...]

The names are `wheel` and `git`, which run the demo on the core alone, and the extras, each of which
is installed alone. The default is all of them. `git` installs the last commit. `--oldest` takes the
oldest declared version of each library.

Run it in the environment that `.ci/run` makes, whose libraries play the other side: the model, the
exporter of traces and the database server.
"""

import argparse
import json
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import tomllib
import traceback
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

import otlp_spans  # noqa: E402
from model_server import ModelServer  # noqa: E402
from postgres import running_server  # noqa: E402

UV = sys.executable, "-m", "uv", "--quiet"
#: The release that `.ci/run` installs. pip may find a small build of it where uv would not.
TORCH = "torch==2.13.0"
PASS = json.dumps({"reason": "The same.", "verdict": "pass", "score": 0.9})
SHOP_TABLES = """
    CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT);
    INSERT INTO customers VALUES (17, 'ines.kovac@fastmail.com'), (18, 'tomas.berg@posteo.de');
"""
MCP_SERVER = """
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("shop")

    @server.tool()
    def get_order() -> str:
        return "shipped"

    server.run()
"""
COMMAND_AGENT = """
    import asyncio, json, os, sys
    from mcp import Client

    async def look_up():
        async with Client(os.environ["CASEWRIGHT_GATEWAY"] + "/mcp/shop") as client:
            return (await client.call_tool("get_order", {})).content[0].text

    for line in sys.stdin:
        reply = {"id": json.loads(line)["id"], "output": asyncio.run(look_up())}
        with open(os.environ["CASEWRIGHT_REPLIES"], "a") as replies:
            print(json.dumps(reply), file=replies)
"""
OTEL_AGENT = """
    import casewright
    from opentelemetry.sdk.trace import TracerProvider

    tracer = casewright.instrument(TracerProvider()).get_tracer("shop")

    def run(text):
        names = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_order"}
        with tracer.start_as_current_span("execute_tool", attributes=names):
            return "It has shipped."
"""
POSTGRES_AGENT = """
    import casewright, psycopg

    @casewright.tool(kind="write", inside=True)
    def forget(customer):
        with psycopg.connect(casewright.data("shop")) as database:
            database.execute("DELETE FROM customers WHERE id = %s", [customer])

    def run(text):
        return forget(17) or "Forgotten."
"""


def call(*command, folder=None, environment=None):
    """Run a command that must succeed, and return its output."""
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


class Project:
    """An empty folder, with a clean environment beside it."""

    def __init__(self, folder):
        self.folder, self.programs = folder / "project", folder / "venv" / "bin"
        self.folder.mkdir()
        self.python = str(self.programs / "python")
        unwanted = "PYTHON", "CASEWRIGHT_", "AWS_"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
        call(*UV, "venv", "--python", sys.executable, folder / "venv")

    def install(self, *arguments):
        call(*UV, "pip", "install", "--python", self.python, *arguments)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def write_suite(self, expect, agent="def run(text):\n    return 'It costs $42.'", **keys):
        self.write("shop.py", agent)
        cases = [{"id": "one", "input": "What does it cost?"}]
        suite = {"name": "s", "agent": "shop:run", "expect": expect, "cases": cases} | keys
        self.write("s.json", json.dumps(suite))

    def casewright(self, *arguments):
        command = self.programs / "casewright", *arguments
        return call(*command, folder=self.folder, environment=self.environment)

    def assert_passes(self, *options):
        assert "1 passed" in self.casewright("run", "s.json", *options)

    @contextmanager
    def serving(self, *arguments):
        """Start a command that serves, and give the lines of its output."""
        command = self.programs / "casewright", *arguments
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
            try:
                yield process.stdout
            finally:
                process.terminate()


def use_core(project):
    assert "The gate stopped the broken agent" in project.casewright("demo", "demo")
    project.folder /= "demo"
    project.casewright("run", "suites/support.yaml", "--html", "run.html", "--junit", "run.xml")
    project.casewright("audit", "suites/support.yaml")
    project.casewright("suite", "dedupe", "suites/support.yaml")
    project.casewright("init", "starter")
    project.casewright("run", "starter/suite.yaml")


def use_judge(project, model, **variables):
    project.environment |= {"JUDGE_KEY": "made-up"} | variables
    with ModelServer(PASS) as server:
        judge = {"model": model, "base_url": server.openai_url if "gpt" in model else server.url}
        judge |= {} if "bedrock" in model else {"api_key_env": "JUDGE_KEY"}
        project.write_suite({"assertions": ["Gives the price"]}, judge=judge)
        project.assert_passes()
    assert server.requests


def use_llm(project):
    use_judge(project, "openai:gpt-4o-mini")
    use_judge(project, "anthropic:claude-haiku-4-5")


def use_gemini(project):
    use_judge(project, "gemini:gemini-2.5-flash")


def use_bedrock(project):
    absent = str(project.folder / "absent")
    aws = {"ACCESS_KEY_ID": "MADEUP", "SECRET_ACCESS_KEY": "made-up", "REGION": "eu-west-1"}
    aws |= {"CONFIG_FILE": absent, "SHARED_CREDENTIALS_FILE": absent}
    aws |= {"EC2_METADATA_DISABLED": "true"}
    use_judge(project, "bedrock:amazon.nova-lite-v1:0", **{f"AWS_{k}": v for k, v in aws.items()})


def use_improve(project):
    agent = (
        "import casewright\ndef run(text):\n    return casewright.tunable('system', 'Be brief.')"
    )
    splits = ["train", "validation", "test"] * 4
    cases = [{"id": f"c{n}", "input": f"Hi {n}", "split": split} for n, split in enumerate(splits)]
    with ModelServer("```\nBe kind.\n```") as server:
        judge = {"model": "writer", "base_url": server.openai_url}
        project.write_suite({"contains": "kind"}, agent, judge=judge, cases=cases)
        assert (
            json.loads(project.casewright("improve", "s.json", "--json"))["verdict"] == "improved"
        )


def use_otel(project):
    project.write_suite({"tools": ["get_order"]}, OTEL_AGENT)
    project.assert_passes()


def use_cluster(project):
    project.write_suite({"contains": "42"})
    project.assert_passes("--cluster", "local")


def use_gateway(project):
    project.write("server.py", MCP_SERVER)
    project.write("agent.py", COMMAND_AGENT)
    gateway = {"mcp": {"shop": {"command": [project.python, "server.py"]}}}
    agent = {"command": [project.python, "agent.py"], "gateway": gateway}
    cases = [{"id": "one", "input": "Where is it?", "expect": {"contains": "shipped"}}]
    project.write("s.json", json.dumps({"name": "s", "agent": agent, "cases": cases}))
    project.assert_passes("--tools", "record")
    project.assert_passes("--tools", "replay")


def use_studio(project):
    project.write_suite({"contains": "42"})
    with project.serving("studio", "--no-browser", "--port", "0", "--user", "qa") as output:
        address = output.readline().strip()
        origin = address.partition("/?")[0]
        with httpx.Client(headers={"Origin": origin}, timeout=60, trust_env=False) as client:
            page = client.get(address, follow_redirects=True).raise_for_status()
            assets = re.findall(r'(?:href|src)="([^"]+\.(?:css|js))\b', page.text)
            assert assets and "s.json" in page.text
            for asset in assets:
                client.get(page.url.join(asset)).raise_for_status()


def use_collect(project):
    import grpc
    import zstandard

    first, second = (otlp_spans.protobuf(otlp_spans.run(number)) for number in (1, 2))
    with project.serving("collect", "--port", "0") as output:
        http_address, grpc_address = (output.readline().split()[-1] for _ in range(2))
        headers = {"Content-Type": "application/x-protobuf"}
        request = {"content": first, "headers": headers, "trust_env": False}
        httpx.post(f"{http_address}/v1/traces", timeout=60, **request).raise_for_status()
        with grpc.insecure_channel(grpc_address.removeprefix("http://")) as channel:
            method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
            channel.unary_unary(method)(second, timeout=60)
    listed = project.casewright("traces", "--json")
    assert otlp_spans.trace_id(1) in listed and otlp_spans.trace_id(2) in listed
    (project.folder / "traces.pb.zst").write_bytes(zstandard.compress(first))
    assert otlp_spans.trace_id(1) in project.casewright("traces", "traces.pb.zst", "--json")


def use_parquet(project):
    import pyarrow
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist([otlp_spans.request(otlp_spans.run(1))])
    pyarrow.parquet.write_table(table, project.folder / "traces.parquet")
    project.casewright("suite", "from-traces", "traces.parquet", "--save", "made.yaml")
    assert "Where is B204?" in (project.folder / "made.yaml").read_text()


def extract_customer(project, url):
    project.environment["SHOP_URL"] = url
    row = "--from-env", "SHOP_URL", "--row", "customers.id=17", "--data", "shop"
    project.casewright("suite", "extract", "s.json", "one", *row)
    [rows] = (project.folder / "snapshots" / "data").rglob("*.sql")
    assert "17" in rows.read_text() and "kovac" not in rows.read_text()


def use_data(project):
    with closing(sqlite3.connect(project.folder / "live.db")) as database:
        database.executescript(SHOP_TABLES)
    project.write_suite({"state": {"query": "SELECT id FROM customers", "rows": [[17]]}})
    extract_customer(project, "sqlite:///live.db")
    project.assert_passes()


def use_postgres(project):
    expect = {"state": {"query": "SELECT count(*) FROM customers", "rows": [[0]]}}
    project.write_suite(expect, POSTGRES_AGENT)
    with running_server() as server:
        project.environment["CASEWRIGHT_POSTGRES_URL"] = server.url
        extract_customer(project, server.create_database(SHOP_TABLES))
        project.assert_passes()


def use_local(project):
    project.write_suite({"answer": "The price is 42 dollars."}, judge="local")
    project.assert_passes()
    asked = "I am Priya Raman. Where is my parcel?", "Where is my package?"
    cases = [{"id": f"c{n}", "input": text} for n, text in enumerate(asked)]
    project.write_suite({"contains": "42"}, cases=cases)
    project.casewright("suite", "dedupe", "s.json", "--semantic")
    project.casewright("suite", "mask", "s.json", "--names")
    assert "Raman" not in (project.folder / "s.json").read_text()


def build(folder):
    """Build the source archive, and the wheel from it. Check their contents; return the wheel."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    [wheel], [archive] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    tracked = set(call("git", "ls-files", "-z", folder=ROOT).split("\0")[:-1])
    with zipfile.ZipFile(wheel) as files:
        packed = {f"src/{name}" for name in files.namelist() if ".dist-info/" not in name}
    odd = packed ^ {name for name in tracked if name.startswith("src/")}
    assert not odd, f"in the wheel or in git, but not in both: {sorted(odd)}"
    with tarfile.open(archive) as files:
        packed = {name.partition("/")[2] for name in files.getnames()} - {"PKG-INFO"}
    assert packed <= tracked, f"in the source archive, but not in git: {sorted(packed - tracked)}"
    return wheel


def check(name, wheel, folder, is_oldest):
    project, extras = Project(folder), [] if name in ("wheel", "git") else [name]
    if name == "local":
        pip = sys.executable, "-m", "pip", "--python", project.python
        call(*pip, "install", "--no-deps", "--no-compile", TORCH)
    if is_oldest:
        declared = "-r", ROOT / "pyproject.toml", *(f"--extra={extra}" for extra in extras)
        project.install("--resolution", "lowest-direct", *declared)
    source = f"git+{ROOT.as_uri()}" if name == "git" else wheel.as_uri()
    project.install(f"casewright[{''.join(extras)}] @ {source}")
    globals()[f"use_{name}" if extras else "use_core"](project)


def main():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = declared["optional-dependencies"].keys() - {"all", "bench", "lint", "test"}
    known = ["wheel", "git", *sorted(extras)]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--oldest", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no {', '.join(sorted(unknown))}")
    failed = []
    with tempfile.TemporaryDirectory() as built:
        wheel = build(Path(built))
        for name in options.names or known:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    check(name, wheel, Path(folder), options.oldest)
                except Exception:
                    traceback.print_exc()
                    failed.append(name)
            print(f"{name}: {'FAILED' if name in failed else 'works'}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
