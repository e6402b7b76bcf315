"""Asking a tracing service for JSON, with retries, and without ever showing its keys."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import httpx

from casewright.errors import Advice, CasewrightError
from casewright.files.memory import JSON_DATA, lack_of_room
from casewright.limits import MAX_DOCUMENT_BYTES, MAX_RETRY_WAIT_S, MB
from casewright.runtime.backoff import backoff_s, read_retry_after

_MOST_TRIES = 4
#: A rate limit is no failure, so it is waited out for longer.
_MOST_LIMITED_TRIES = 12
_TIMEOUT = httpx.Timeout(120, connect=15)
_GO_ON = "what was fetched is kept, and the next pull goes on from there"


class ApiError(CasewrightError):
    """The service refused a request. Its answer is never quoted, as it may repeat a key."""

    def __init__(self, status: int, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.status = status


class PageTooLarge(CasewrightError):
    """An answer is over the limit on a document's size."""


def setting(*names: str) -> str | None:
    """Return the value of the first of these environment variables that has one."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def secret(*names: str) -> str | None:
    """Do `setting` for a value that goes in a header, where a bad one would be quoted."""
    if (value := setting(*names)) and not re.fullmatch(r"[ -~]+", value):
        raise CasewrightError(f"{names[0]} has a character that no key has", "set it again")
    return value


def required(value: str | None, name: str) -> str:
    if not value:
        raise CasewrightError(f"{name} is not set", "`pull` reads it from the environment")
    return value


class ServiceApi:
    """One service. `variables` names the setting of its address, and then those of its keys."""

    def __init__(
        self,
        url: str,
        variables: tuple[str, ...],
        headers: Mapping[str, str | None] | None = None,
        auth: tuple[str, str] | None = None,
    ) -> None:
        self._url_variable, *self._key_variables = variables
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise CasewrightError(f"{self._url_variable} must be an http:// or https:// address")
        #: With no user, password or query, so that it can be shown.
        self.address = f"{base.scheme}://{base.netloc.decode()}{base.path.rstrip('/')}"
        self.notify: Callable[[str], object] = lambda message: None
        self._client = httpx.Client(
            headers={name: value for name, value in (headers or {}).items() if value},
            auth=auth or ((base.username, base.password) if base.userinfo else None),
            timeout=_TIMEOUT,
            follow_redirects=False,
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: Any) -> Any:
        return self._ask("GET", path, params=_given(query))

    def post(self, path: str, **body: Any) -> Any:
        return self._ask("POST", path, json=_given(body))

    def _ask(self, method: str, path: str, **content: Any) -> Any:
        for tries in count(1):
            try:
                with self._client.stream(method, self.address + path, **content) as response:
                    if response.is_success:
                        return self._read(response)
            except httpx.RequestError as error:
                if tries >= _MOST_TRIES:
                    message = f"cannot reach {self.address} ({type(error).__name__})"
                    raise CasewrightError(message, f"check {self._url_variable}") from None
                time.sleep(backoff_s(tries, longest_s=30))
            else:
                time.sleep(self._wait_after(response, path, tries))

    def _read(self, response: httpx.Response) -> Any:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                limit = MAX_DOCUMENT_BYTES // MB
                raise PageTooLarge(f"{self.address} sent over {limit} MB in one answer")
        if lack_of_room(bytes(body), JSON_DATA):
            raise PageTooLarge(f"{self.address} sent more in one answer than fits in memory")
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise self.unexpected() from None

    def unexpected(self) -> CasewrightError:
        message = f"{self.address} did not answer as this service's API does"
        return CasewrightError(message, f"check {self._url_variable}")

    def _wait_after(self, response: httpx.Response, path: str, tries: int) -> float:
        """Return the seconds until the next try, or raise if there is to be none."""
        status = response.status_code
        message = f"{self.address} answered {status} for {path}"
        if status == 429 or status >= 500:
            asked = read_retry_after(response.headers)
            wait = backoff_s(tries, longest_s=60, retry_after_s=asked)
            is_last = tries >= (_MOST_LIMITED_TRIES if status == 429 else _MOST_TRIES)
            if is_last or wait > MAX_RETRY_WAIT_S:
                raise ApiError(status, message, _GO_ON)
            if wait > 5:
                self.notify(f"{self.address} asks for a pause; waiting {wait:.0f} s")
            return wait
        if 300 <= status < 400:
            hint = f"keys are never sent on, so set {self._url_variable} to where it redirects"
        elif status in (401, 403):
            hint = f"check {' and '.join(self._key_variables)}"
        else:
            template = f"check {self._url_variable} and {{}}, and that the server is up to date"
            hint = Advice(template, project=...)
        raise ApiError(status, message, hint)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
