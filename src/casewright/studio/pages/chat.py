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

area = Router()


def _session(visit: PageRequest) -> ChatSession:
    if session := visit.studio.chats.get(visit.get("chat")):
        return session
    raise NotFound("this chat is over", "start a new one")


@area.page("chat")
def chat_page(visit: PageRequest) -> Response:
    if not visit.get("chat"):
        own = (each for each in visit.studio.chats.items() if each[1].key == visit.found.key)
        unsaved = [(id, session) for id, session in own if session.chat and session.chat.turns]
        return visit.html("chat_start.html", suggested=usual_params(visit), open=unsaved)
    session = _session(visit)
    found = next((each for each in visit.suites if each.key == session.key), None)
    # Read first: a reply that comes while the page is drawn is then fetched by the next look.
    return visit.html(
        "chat.html", busy=session.busy and not session.closed, session=session, found=found
    )


def usual_params(visit: PageRequest) -> dict[str, str]:
    """The names that the cases of a suite give their parameters."""
    cases = visit.suite.cases[:200]
    return dict.fromkeys(list(dict.fromkeys(n for case in cases for n in case.params))[:6], "")


@area.action("chat/start")
def start(visit: PageRequest) -> Response:
    place = Place(("params",))
    params = PARAMS.parse(visit.tree.get("params"), ABSENT, place) or {}
    if place.problems:
        raise CasewrightError(place.problems)
    params = live_params({name: value for name, value in params.items() if value != ""})
    session = ChatSession(visit.found.key, visit.suite, params)
    return done(go=visit.url("chat", chat=visit.studio.chats.put(session)))


@area.action("chat/send")
def send(visit: PageRequest) -> Response:
    if not (message := visit.get("message").replace("\r\n", "\n").strip()):
        raise CasewrightError(Problem("write a message first", path=("message",)))
    _session(visit).send(message)
    return done(refresh="transcript")


@area.action("chat/correct")
def correct(visit: PageRequest) -> Response:
    place = Place(("text",))
    if (answer := ValueField().parse(visit.tree, ABSENT, place)) is ABSENT:
        empty = Problem("write the answer that you expect", path=place.name)
        raise CasewrightError(place.problems or empty)
    _session(visit).idle().correct(visit.number("turn"), answer=answer)
    return done(refresh="transcript")


@area.action("chat/drop")
def drop(visit: PageRequest) -> Response:
    _session(visit).idle().drop(visit.number("turn"))
    return done(refresh="transcript")


@area.action("chat/stop")
def stop(visit: PageRequest) -> Response:
    _session(visit).close()
    return done(refresh="transcript")


@area.action("chat/save")
def save(visit: PageRequest) -> Response:
    session = _session(visit)
    saved = session.idle().save(
        destination_of(visit, session.suite)[0],
        title=visit.get("title").strip() or None,
        description=visit.get("description").strip() or None,
        snapshot=bool(visit.get("snapshot")),
    )
    session.saved = True
    visit.studio.chats.drop(visit.get("chat"))
    visit.studio.workspace.look_again()
    added = saved.added
    go = visit.url("case", suite=added.path.as_posix(), id=[*added.added, *added.already_there][0])
    return done("Saved as a case", go=go, notes=[*notes_on(added), *map(sentence, saved.warnings)])
