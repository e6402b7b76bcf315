"""A real PostgreSQL server on loopback, for tests and benchmarks.

The fixture `postgres` gives a `PostgresServer`, which is started once for each test process.
`postgres_url` also puts its URL where a suite's `data` looks for it.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "never-print-this"
#: Found at import, since a test may move it to a folder that the server cannot enter.
TEMPORARY = tempfile.gettempdir()


def programs():
    """Return the folder with `initdb` and `postgres`, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).parent if found[-1] else None


class PostgresServer:
    def __init__(self, port):
        self.port = port
        self.url = self.url_of("postgres")

    def url_of(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres"):
        import psycopg

        return psycopg.connect(self.url_of(database), autocommit=True)

    def create_database(self, script=""):
        """Make a database of a new name, run `script` in it, and return its URL."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        if script:
            with self.connect(name) as connection:
                connection.execute(script)
        return self.url_of(name)

    def databases(self):
        with self.connect() as connection:
            return {name for (name,) in connection.execute("SELECT datname FROM pg_database")}


@contextmanager
def running_server():
    import psycopg

    folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=TEMPORARY))
    (folder / "password").write_text(PASSWORD)
    how = {"cwd": folder, "stdout": subprocess.DEVNULL}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        how["user"] = "nobody"
        for path in (folder, folder / "password"):
            shutil.chown(path, "nobody")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = PostgresServer(probe.getsockname()[1])
    create = "-D data -U tester -A md5 --pwfile password -E UTF8 --no-locale --no-sync"
    serve = (
        f"-D data -p {server.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= "
        "-c fsync=off -c synchronous_commit=off -c full_page_writes=off -c autovacuum=off"
    )
    process = None
    try:
        subprocess.run([programs() / "initdb", *create.split()], check=True, **how)
        with (folder / "log").open("w") as log:
            process = subprocess.Popen([programs() / "postgres", *serve.split()], stderr=log, **how)
        deadline = time.monotonic() + 60
        while True:
            try:
                server.connect().close()
                break
            except psycopg.OperationalError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((folder / "log").read_text()) from None
                time.sleep(0.05)
        yield server
    finally:
        if process:
            process.send_signal(signal.SIGQUIT)
            process.wait()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    if programs() is None:
        pytest.skip("needs PostgreSQL's server: apt-get install postgresql")
    with running_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres, project, monkeypatch):
    monkeypatch.setenv("CASEWRIGHT_POSTGRES_URL", postgres.url)
    return postgres.url
