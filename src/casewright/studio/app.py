"""The studio as an ASGI application."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from urllib.parse import parse_qsl

from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from casewright import limits
from casewright.audits.terminal import KIND_LABELS, kind_label, percent
from casewright.errors import CasewrightError, Problem
from casewright.files.json_text import as_text
from casewright.reports import pages as shared
from casewright.reports.run_view import MARK_NAMES
from casewright.studio import messages, wording
from casewright.studio.case_index import RESULTS
from casewright.studio.forms import words
from casewright.studio.forms.case import DETAILS, PARAMS, QUESTION
from casewright.studio.forms.fields import ABSENT
from casewright.studio.guards import Access, Guards
from casewright.studio.pages import (
    accepting,
    audit,
    chat,
    editor,
    explorer,
    generate,
    jobs,
    production,
    results,
    review,
    runs,
    settings,
    uploads,
    versions,
)
from casewright.studio.state import Studio
from casewright.studio.web import BrokenSuite, Handler, NotFound, PageRequest, is_stale
from casewright.suites.answers import expected_answer
from casewright.suites.masked_edit import whole_hash

PAGES = (
    explorer,
    editor,
    review,
    versions,
    uploads,
    chat,
    generate,
    jobs,
    runs,
    results,
    audit,
    settings,
    accepting,
    production,
)
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_MOST_PROBLEMS = 100


def create_app(studio: Studio, access: Access) -> ASGIApp:
    pages = _environment()

    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(raw: Request) -> Response:
            request = PageRequest(studio, pages, access.prefix, path, raw.query_params)
            if method == "POST":
                try:
                    await _read_body(raw, request)
                except CasewrightError as error:
                    return _refusal(error, 413)
                except ClientDisconnect:
                    return Response(status_code=400)
            with messages.naming_cases(request.case_name):
                return await run_in_threadpool(_respond, handler, request, method)

        return Route(f"{access.prefix}/{path}", endpoint, methods=[method])

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            studio.close()

    routes = [route(*each) for module in PAGES for each in module.router.routes]
    routes += (route("GET", f"static/{name}", _static(name, text)) for name, text in _assets())
    routes.append(route("GET", "{rest:path}", _not_found))
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={500: _server_error})
    return Guards(app, access)


def _environment() -> Environment:
    pages = shared.environment(PackageLoader("casewright.studio"))
    pages.auto_reload = False
    pages.filters.update(
        advice=messages.reworded,
        ago=wording.ago,
        as_text=as_text,
        by_agent=wording.by_agent,
        field_label=wording.field_of,
        floored=percent,
        in_words=words.changed_value,
        kind_label=kind_label,
        place=wording.place_of,
        label=wording.label_of,
        name=wording.name_of,
        number="{:,}".format,
        options=wording.options_of,
        plain=wording.plain,
        reason=wording.reason_of,
        question=wording.question_of,
        sentence=wording.sentence,
        whole_hash=whole_hash,
    )
    pages.globals.update(
        ABSENT=ABSENT,
        DETAILS=DETAILS,
        FAULTS=wording.FAULTS,
        GAPS=KIND_LABELS,
        MARKS=MARK_NAMES,
        OPTIONS=messages.OPTION_LABELS,
        PARAMS=PARAMS,
        QUESTION=QUESTION,
        TASKS=wording.TASKS,
        WAYS_IN=wording.WAYS_IN,
        zip=zip,
        RESULTS=RESULTS,
        SOURCES=wording.SOURCES,
        expected_answer=expected_answer,
        call_in_words=words.call_in_words,
        check_in_words=words.check_in_words,
        surroundings_in_words=words.surroundings_in_words,
    )
    return pages


async def _read_body(raw: Request, request: PageRequest) -> None:
    is_file = request.path == uploads.RECEIVING
    limit = limits.MAX_UPLOAD_BYTES if is_file else limits.MAX_FORM_BYTES
    stated, body = raw.headers.get("content-length", ""), bytearray()
    too_large = CasewrightError(f"this is larger than the limit of {limit // limits.MB} MB")
    if stated.isdecimal() and int(stated) > limit:
        raise too_large
    async for chunk in raw.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    if is_file:
        request.body = bytes(body)
    else:
        request.form = ImmutableMultiDict(parse_qsl(body.decode(errors="replace"), True))


def _respond(handler: Handler, request: PageRequest, method: str) -> Response:
    try:
        try:
            return handler(request)
        except OSError as error:
            place = str(error.filename or "") or None
            raise CasewrightError(Problem(error.strerror or str(error), file=place)) from None
    except CasewrightError as error:
        status = 409 if is_stale(error) else 422
        if isinstance(error, NotFound):
            status = 404
        if method == "POST":
            return _refusal(error, status)
        if isinstance(error, BrokenSuite):
            return request.html("explorer_broken.html")
        return request.html("trouble.html", status, problems=error.problems[:_MOST_PROBLEMS])


def _refusal(error: CasewrightError, status: int) -> Response:
    problems = [
        {"field": ".".join(map(str, problem.path)), "text": wording.sentence(problem)}
        for problem in error.problems[:_MOST_PROBLEMS]
    ]
    if status == 409:
        problems.append({"field": "", "text": "Nothing was saved. Reload to see it as it is now."})
    return JSONResponse({"problems": problems}, status)


def _assets() -> list[tuple[str, str]]:
    own = (files("casewright.studio") / "static").iterdir()
    return [("base.css", shared.asset("base.css")), *((f.name, f.read_text("utf-8")) for f in own)]


def _static(name: str, text: str) -> Handler:
    # The address changes with each launch, so a copy can never be out of date.
    headers = {"Cache-Control": "private, max-age=86400"}
    return lambda _: Response(
        text, headers=headers, media_type=_MEDIA_TYPES[name.rpartition(".")[2]]
    )


def _server_error(raw: Request, error: Exception) -> Response:
    text = "Something went wrong. The terminal that started the studio has the details."
    return PlainTextResponse(text, 500)


def _not_found(request: PageRequest) -> Response:
    raise NotFound("there is no such page")
