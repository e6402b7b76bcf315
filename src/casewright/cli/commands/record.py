"""`casewright record`. The work is in `casewright.authoring.chat`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.customer_rows import customer
from casewright.cli.new_cases import destination, new_id, show_saved, snapshot
from casewright.cli.output import exit_with
from casewright.cli.run_output import mask_log_for
from casewright.errors import CasewrightError

if TYPE_CHECKING:
    from casewright.extraction.extract import CustomerRows
    from casewright.ingest.add_cases import Destination


def _json_map(context: click.Context, option: click.Option, given: str | None) -> dict[str, Any]:
    from casewright.files import json_text

    try:
        if isinstance(value := json_text.parse(given or "{}"), dict):
            return value
    except CasewrightError:
        pass
    raise click.BadParameter('write a JSON object, such as {"customer_id": 1}')


@click.command()
@click.argument("suite", type=options.PATH, required=False)
@destination
@options.repeatable(
    "--param", "param", "KEY=VALUE", "One of the agent's params, as text.", callback=options.pairs()
)
@click.option("--params", callback=_json_map, metavar="JSON", help="Params of any type.")
@click.option("--model", help="Given to an agent that names `model`.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="For one reply.")
@options.repeatable("--approve", "approve", "TOOL", "Say yes when asked to approve this tool.")
@options.repeatable("--deny", "deny", "TOOL", "Say no when asked to approve this tool.")
@click.option("--now", hidden=True)
@new_id
@click.option("--title", help="The case's title.")
@click.option("--description", help="What the case checks.")
@options.repeatable("--tag", "tags", "TAG", "One of its tags.")
@click.option("--domain", metavar="NAME", help="Its domain.")
@snapshot
@customer
@options.as_json
def record(
    suite: Path | None,
    destination: Destination,
    param: dict[str, str],
    params: dict[str, Any],
    model: str | None,
    timeout_s: float | None,
    approve: list[str],
    deny: list[str],
    now: str | None,
    customer: CustomerRows | None,
    as_json: bool,
    **labels: Any,
) -> None:
    """Chat with SUITE's agent, or --agent, on its real tools, and save the chat as a case.

    Each line is a message, and /help lists the commands. The end of input saves the case: into
    SUITE, unless --save or --into names another. Ctrl-C puts the chat aside instead.
    """
    from casewright.authoring.chat import Chat
    from casewright.cli.chat_loop import ChatLoop
    from casewright.ingest.case_writer import into_by_default

    agent, destination = destination.agent, replace(destination, agent=None)
    source = suite or destination.into
    destination = into_by_default(destination, suite)
    params |= param | ({"now": now} if now else {})
    with Chat(
        source,
        agent=agent,
        params=params,
        model=model,
        timeout_s=timeout_s,
        approve=approve,
        deny=deny,
        customer=customer,
    ) as chat:
        mask_log_for(chat.suite, destination.mask)
        chat.require_savable(destination, **labels)
        loop = ChatLoop(chat, destination, labels, aside=as_json or destination.dry_run)
        saved = loop.run()
    loop.show_warnings()
    if isinstance(saved, int):
        exit_with(saved)
    show_saved(saved, as_json)
