"""The address and the headers of a server that a suite names."""

from __future__ import annotations

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from casewright import stored_advice
from casewright.core.base import Name, Text
from casewright.runtime.http.secrets import VARIABLE


def require_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if "${" in url.partition("?")[0]:
        raise ValueError(f"only the query can hold a variable; {stored_advice.PASS_ADDRESS}")
    if not is_web or " " in url or not url.isprintable():
        raise ValueError("must be an http or https address, as in http://localhost:8000/chat")
    return url


def _require_valid_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name cannot hold spaces, colons or accents")
        if not (value.isascii() and value.strip().isprintable()):
            raise ValueError(f"the value of {name} must be one line of ASCII")
        if re.search(r"\$[{A-Z]|\{\{", VARIABLE.sub("", value)):
            raise ValueError(f"in {name}, write an environment variable as ${{NAME}}")
    return headers


Address = Annotated[Name, AfterValidator(require_address)]
Headers = Annotated[dict[str, Text], AfterValidator(_require_valid_headers)]
