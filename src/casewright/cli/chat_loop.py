"""The chat of `record`, in a terminal or from a pipe."""

from __future__ import annotations

import re
import shlex
import sys
from contextlib import suppress
from typing import Any

import click

from casewright.authoring.chat import Chat
from casewright.cli.output import note, show, show_problems, warn
from casewright.core import canonical
from casewright.errors import CasewrightError, count, suggest_or_list
from casewright.files import json_text
from casewright.ingest.add_cases import Destination
from casewright.ingest.case_writer import Saved
from casewright.reports.text import one_line
from casewright.runtime.approvals.answers import is_unanswered

_COMMANDS = {
    "correct": ("[#N] TEXT", "expect this answer instead, at the last turn or turn N"),
    "reword": ("[#N] TEXT", "change what the case says at that turn"),
    "drop": ("[#N]", "take that turn out"),
    "json": ("VALUE", "send a JSON value instead of text"),
    "show": ("", "list the turns"),
    "save": ("[ID]", "save the case and leave, as Ctrl-D does"),
    "discard": ("", "leave without saving"),
    "help": ("", "show this. Start a message with // to send one that starts with /"),
}
_NUMBERED = re.compile(r"#(\d{1,9})(?:\s+|$)")


class _AgentFailed(CasewrightError):
    exit_code = 1


class ChatLoop:
    """Reads messages and /commands. `aside` moves the chat to stderr, away from JSON."""

    def __init__(
        self, chat: Chat, destination: Destination, labels: dict[str, Any], aside: bool
    ) -> None:
        self._chat, self._destination, self._labels = chat, destination, labels
        self._show = note if aside else show
        self._is_interactive = sys.stdin.isatty()
        self._warned: set[str] = set()

    def run(self) -> Saved | int:
        """Return what was saved, or else the exit code. An unsaved chat is put aside."""
        try:
            return self._converse()
        except CasewrightError as error:
            show_problems(error.problems)
            code = error.exit_code
        except KeyboardInterrupt:
            note("\ninterrupted")
            code = 130
        except BaseException:
            self._put_aside()
            raise
        self._put_aside()
        return code

    def show_warnings(self) -> None:
        for warning in self._chat.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                warn(warning)

    def _converse(self) -> Saved | int:
        if self._is_interactive:
            note("The agent's real tools will run. Ctrl-D saves the case; /help lists commands.")
            with suppress(ImportError):
                import readline  # noqa: F401  It gives `input` line editing.
        self.show_warnings()
        while (line := self._read()) is not None:
            try:
                if (outcome := self._handle(line)) is not None:
                    return outcome
            except CasewrightError as error:
                if not self._is_interactive:  # The lines that follow were written for another chat.
                    raise
                show_problems(error.problems)
            self.show_warnings()
        return self._chat.save(self._destination, **self._labels)

    def _read(self) -> str | None:
        prompt = f"{len(self._chat.turns) + 1} you> " if self._is_interactive else ""
        try:
            if prompt and sys.stdout.isatty():
                return input(prompt).strip()
            click.echo(prompt, err=True, nl=False)
            line = sys.stdin.readline()
            line.encode()
        except EOFError:
            note("")
            return None
        except UnicodeError:
            raise CasewrightError("the input is not UTF-8 text") from None
        if "\0" in line:
            raise CasewrightError("the input is not UTF-8 text")
        return line.removeprefix("\ufeff").strip() if line else None

    def _handle(self, line: str) -> Saved | int | None:
        if not line.startswith("/") or line.startswith("//"):
            if line:
                self._send(line.removeprefix("/"))
            return None
        return self._command(line)

    def _command(self, line: str) -> Saved | int | None:
        chat, (name, _, rest) = self._chat, line[1:].partition(" ")
        rest, number = rest.strip(), len(chat.turns)
        if name not in _COMMANDS:
            hint = f"{suggest_or_list(name, _COMMANDS).rstrip('?')}, or send it as /{line[:20]}"
            raise CasewrightError(f"there is no command /{one_line(name, 30)}", hint)
        takes = _COMMANDS[name][0]
        if name == "drop" and rest.isdecimal():
            rest = f"#{rest}"
        if "#N" in takes and (numbered := _NUMBERED.match(rest)):
            number, rest = int(numbered[1]), rest[numbered.end() :]
        if name != "save" and bool(rest) != takes.endswith(("TEXT", "VALUE")):
            raise CasewrightError(f"write it as /{name} {takes}".strip())
        match name:
            case "save":
                labels: dict[str, Any] = self._labels | ({"id": rest} if rest else {})
                return chat.save(self._destination, **labels)
            case "discard":
                note(f"discarded {count(len(chat.turns), 'turn')}")
                return 0
            case "json":
                self._send(json_text.parse(rest))
            case "correct":
                chat.correct(number, answer=self._parse_like(rest, number, "output"))
                note(f"turn {number} expects that instead")
            case "reword":
                chat.correct(number, input=self._parse_like(rest, number, "input"))
                note(f"turn {number} says that instead")
            case "drop":
                chat.drop(number)
                note(f"dropped turn {number}")
            case "show":
                for number, turn in enumerate(chat.turns, 1):
                    self._show(f"{number} you> {_text(turn.input)}")
                    self._show(
                        f"{'corrected' if turn.corrected else 'agent'}> {_text(turn.expected)}"
                    )
            case _:
                for name, (takes, does) in _COMMANDS.items():
                    note(f"  {f'/{name} {takes}':<20}{does}")
        return None

    def _parse_like(self, text: str, number: int, part: str) -> Any:
        """Parse `text` as JSON if the part of the turn that it replaces is JSON."""
        old = [getattr(turn, part) for turn in self._chat.turns[number - 1 : number]]
        return json_text.parse(text) if old and not isinstance(old[0], str) else text

    def _send(self, input: Any) -> None:
        if not self._is_interactive:
            self._show(f"{len(self._chat.turns) + 1} you> {_text(input)}")
        turn = self._chat.send(input)
        for call in turn.calls or ():
            outcome = f"raised {call.error}" if call.error else f"-> {canonical(call.result)}"
            note(f"  {one_line(f'{call.name}({canonical(call.args)}) {outcome}', 110)}")
        if turn.error:
            if turn.log and self._is_interactive:
                note(turn.log)
            if is_unanswered(turn.error):
                hint = "start the chat with --approve TOOL or --deny TOOL"
                raise _AgentFailed(turn.error.partition(", and the case")[0], hint)
            raise _AgentFailed(turn.error, "that turn was not kept")
        self._show(f"agent> {_text(turn.output)}")

    def _put_aside(self) -> None:
        if not self._chat.turns or self._destination.dry_run:
            return
        saved = self._chat.put_aside(self._destination)
        path, target = saved.added.path, self._destination.path
        note(f"not saved to {target}, but the chat so far is in {path}")
        if target.exists():
            move = ["suite", "move-case", path, *saved.added.added, "--to", target]
            note(f"To keep them: {shlex.join(['casewright', *map(str, move)])}")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)
