"""`casewright studio`. The work is in `casewright.studio.server`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import note, show


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default=".")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="By default 8765, or any free port if that is taken.",
)
@click.option("--store", type=options.PATH, metavar="DIR", help="By default, store in DIR.")
@click.option("--agent", metavar="MODULE:FUNCTION", help="An agent that new suites can have.")
@click.option("--user", metavar="NAME", help="Who reviews and approves. By default, git's name.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def studio(folder: Path, no_browser: bool, **settings: Any) -> None:
    """Write, review and run the suites in DIR, or here, in a browser.

    It listens on 127.0.0.1 only, and lets in only a browser that opens the address it prints.
    """
    import threading
    import webbrowser

    from casewright.studio.server import serve

    def ready(address: str) -> None:
        show(address, as_is=True)
        note("The studio is at this address. Keep it to yourself. Ctrl-C stops it.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(folder, ready=ready, **settings)
