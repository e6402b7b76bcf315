"""Talking to the real agent, and saving the conversation as a case."""

from __future__ import annotations

from starlette.responses import Response

from casewright.errors import CasewrightError, Problem
from casewright.ingest.transcript import live_params
from casewright.studio.chat_session import ChatSession
from casewright.studio.forms.case import PARAMS
from casewright.studio.forms.fields import ABSENT, Place, ValueField
from casewright.studio.pages.uploads import destination_of, notes_on
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import sentence

router = Router()


def _session(request: PageRequest) -> ChatSession:
    if session := request.studio.chats.get(request.get("chat")):
        return session
    raise NotFound("this chat is over", "start a new one")


@router.page("chat")
def chat_page(request: PageRequest) -> Response:
    if not request.get("chat"):
        own = (each for each in request.studio.chats.items() if each[1].key == request.found.key)
        unsaved = [(id, session) for id, session in own if session.chat and session.chat.turns]
        return request.html("chat_start.html", suggested=usual_params(request), open=unsaved)
    session = _session(request)
    found = request.lookup(session.key)
    # Read first: a reply that comes while the page is drawn is then fetched by the next look.
    return request.html(
        "chat.html", busy=session.busy and not session.closed, session=session, found=found
    )


def usual_params(request: PageRequest) -> dict[str, str]:
    """Return blank parameters, with the first few names that the suite's cases use."""
    cases = request.suite.cases[:200]
    return dict.fromkeys(list(dict.fromkeys(n for case in cases for n in case.params))[:6], "")


@router.action("chat/start")
def start(request: PageRequest) -> Response:
    place = Place(("params",))
    params = PARAMS.parse(request.tree.get("params"), ABSENT, place) or {}
    if place.problems:
        raise CasewrightError(place.problems)
    params = live_params({name: value for name, value in params.items() if value != ""})
    session = ChatSession(request.found.key, request.suite, params)
    return done(go=request.url("chat", chat=request.studio.chats.put(session)))


@router.action("chat/send")
def send(request: PageRequest) -> Response:
    if not (message := request.text("message")):
        raise CasewrightError(Problem("write a message first", path=("message",)))
    _session(request).send(message)
    return done(refresh="transcript")


@router.action("chat/correct")
def correct(request: PageRequest) -> Response:
    place = Place(("text",))
    if (answer := ValueField().parse(request.tree, ABSENT, place)) is ABSENT:
        empty = Problem("write the answer that you expect", path=place.name)
        raise CasewrightError(place.problems or empty)
    _session(request).idle_chat().correct(request.number("turn"), answer=answer)
    return done(refresh="transcript")


@router.action("chat/drop")
def drop(request: PageRequest) -> Response:
    _session(request).idle_chat().drop(request.number("turn"))
    return done(refresh="transcript")


@router.action("chat/stop")
def stop(request: PageRequest) -> Response:
    _session(request).close()
    return done(refresh="transcript")


@router.action("chat/save")
def save(request: PageRequest) -> Response:
    session = _session(request)
    saved = session.idle_chat().save(
        destination_of(request, session.suite)[0],
        title=request.text("title") or None,
        description=request.text("description") or None,
        snapshot=bool(request.get("snapshot")),
    )
    session.saved = True
    request.studio.chats.drop(request.get("chat"))
    request.studio.workspace.look_again()
    added = saved.added
    go = request.url(
        "case", suite=added.path.as_posix(), id=[*added.added, *added.already_there][0]
    )
    return done("Saved as a case", go=go, notes=[*notes_on(added), *map(sentence, saved.warnings)])
