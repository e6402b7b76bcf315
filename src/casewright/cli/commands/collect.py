"""`casewright collect`. The work is in `casewright.receiver.server`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli.output import note, show, show_next, warn
from casewright.cli.store_options import store_options
from casewright.errors import count

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--port", type=_PORT, default=4318, metavar="N", help="For HTTP. By default 4318.")
@click.option("--grpc-port", type=_PORT, metavar="N", help="By default the one below --port.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Listen here. Any but loopback needs CASEWRIGHT_COLLECT_TOKEN.",
)
@store_options
def collect(**settings: Any) -> None:
    """Receive OpenTelemetry traces and logs, and users' feedback, until Ctrl-C.

    It takes OTLP over HTTP and gRPC, and acknowledges only what is on disk.
    """
    import signal
    import time
    from contextlib import suppress

    from casewright.receiver import server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server.collect(notify=warn, **settings) as receiver, suppress(KeyboardInterrupt):
        show(f"OTLP/HTTP  {receiver.url}", as_is=True)
        show(f"OTLP/gRPC  {receiver.grpc_url}", as_is=True)
        show(f"Feedback   {receiver.url}/v1/feedback", as_is=True)
        limits = f"{receiver.retention.keep_days:g} days or {receiver.retention.max_mb:,g} MB"
        note(f"Storing in {receiver.folder}, up to {limits}. Ctrl-C stops it.")
        while True:
            time.sleep(3600)
    done = receiver.received
    pruned = count(done.pruned_traces, "trace")
    note(f"{count(done.stored, 'record')} stored, {done.rejected:,} left out, {pruned} pruned")
    show_next("traces", receiver.folder)
