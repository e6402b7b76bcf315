"""Where the receiver may listen, and who may send to it."""

from __future__ import annotations

import hmac
import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from casewright.errors import Advice, CasewrightError

TOKEN_VARIABLE = "CASEWRIGHT_COLLECT_TOKEN"
NO_TOKEN = f"send the header `Authorization: Bearer TOKEN`, with the receiver's {TOKEN_VARIABLE}"
_TOKEN = re.compile(r"[!-~]{16,}")


def read_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not _TOKEN.fullmatch(token):
        message = f"{TOKEN_VARIABLE} needs at least 16 ASCII characters, and no spaces"
        raise CasewrightError(message, "`openssl rand -hex 16` makes a good one")
    return token or None


def allowed_address(host: str, token: str | None) -> IPv4Address | IPv6Address:
    """Return the address to listen on. Any but loopback needs a token."""
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise CasewrightError(Advice("{} takes an IP address", host=...)) from None
    if not (address.is_loopback or token):
        hint = f"set {TOKEN_VARIABLE} to a secret that senders must give"
        raise CasewrightError(f"other machines could write to the store at {address}", hint)
    return address


def is_authorised(authorization: str, token: str | None) -> bool:
    """Return whether the value of an `Authorization` header lets its sender in."""
    scheme, _, given = authorization.partition(" ")
    return token is None or (
        scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
    )
