"""An HTTP agent's environment variables: putting them in, and keeping them out of results."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import quote, urlsplit

from casewright.errors import CasewrightError, DataPath, Problem

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_CREDENTIAL = re.compile("(?i)auth|bearer|cookie|credential|jwt|key|pass|secret|signature|token")
#: A long run of letters and digits, whatever it is called. A UUID's runs are shorter.
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}")
#: Shorter values turn up in ordinary text by chance.
_SHORTEST = 6


class Secrets:
    """The URL and headers with their variables filled in, and the credentials among them."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._problems: list[Problem] = []
        self._stand_ins: dict[str, str] = {}
        self.url = VARIABLE.sub(lambda m: quote(self._read(m[1], ("url",), True), safe=""), url)
        self.add(urlsplit(url).password or "", "[password]")
        self.headers = {name: self._header(name, value) for name, value in headers.items()}
        if self._problems:
            raise CasewrightError(self._problems)

    def hide(self, value: Any) -> Any:
        """Return a JSON value with the name of each credential in place of its value."""
        if not self._stand_ins:
            return value
        if isinstance(value, str):
            for secret in sorted(self._stand_ins, key=len, reverse=True):
                value = value.replace(secret, self._stand_ins[secret])
        elif isinstance(value, dict):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        elif isinstance(value, list):
            return [self.hide(item) for item in value]
        return value

    def _header(self, name: str, template: str) -> str:
        # A tenant's name may rightly be in an answer, so not every variable is hidden.
        secret = bool(_CREDENTIAL.search(f"{name} {template}"))
        value = VARIABLE.sub(
            lambda m: self._read(m[1], ("headers", name), secret), template
        ).strip()
        if secret and not VARIABLE.search(template):
            self.add(value.rpartition(" ")[2], f"[{name}]")
        return value

    def _read(self, name: str, path: DataPath, secret: bool) -> str:
        value = os.environ.get(name, "").strip()
        if not (value and value.isascii() and value.isprintable()):
            fault = "is not one line of ASCII" if value else "is not set"
            message = f"the environment variable {name} {fault}"
            self._problems.append(Problem(message, "export it before the run", path=path))
            return ""
        if secret or _RANDOM.search(value):
            for form in (value, value.rpartition(" ")[2], quote(value, safe="")):
                self.add(form, f"${{{name}}}")
        return value

    def add(self, secret: str, stand_in: str) -> None:
        if len(secret) >= _SHORTEST:
            self._stand_ins[secret] = stand_in
