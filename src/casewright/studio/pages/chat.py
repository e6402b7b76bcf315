"""Talking to the real agent, and saving the conversation as a case."""

from __future__ import annotations

from functools import partial

from starlette.responses import Response

from casewright.core import digest
from casewright.editing.exemptions import exemptable_values, with_exemptions
from casewright.errors import CasewrightError, Problem
from casewright.ingest.transcript import live_params
from casewright.studio.chat_session import ChatSession
from casewright.studio.forms.case import PARAMS
from casewright.studio.forms.fields import ABSENT, Place, RecordField, ToolNames, ValueField
from casewright.studio.pages.uploads import destination_of, notes_on
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import sentence
from casewright.suites.transaction import edit_suite

router = Router()
_ANSWERS = RecordField(
    {"approve": ("Say yes to these tools", ToolNames()), "deny": ("Say no to these", ToolNames())}
)


def _session(request: PageRequest) -> ChatSession:
    if session := request.studio.chats.get(request.get("chat")):
        return session
    raise NotFound("this chat is over", "start a new one")


@router.page("chat")
def chat_page(request: PageRequest) -> Response:
    if not request.get("chat"):
        own = (each for each in request.studio.chats.items() if each[1].key == request.found.key)
        unsaved = [(id, session) for id, session in own if session.chat and session.chat.turns]
        suggested = usual_params(request)
        return request.html("chat_start.html", suggested=suggested, open=unsaved, ANSWERS=_ANSWERS)
    session = _session(request)
    found = request.lookup(session.key)
    # Read first: a reply that comes while the page is drawn is then fetched by the next look.
    busy = session.busy and not session.closed
    values = {} if session.busy else _personal_values(session)
    return request.html(
        "chat.html", busy=busy, session=session, found=found, values=values, mark=digest
    )


def _personal_values(session: ChatSession) -> dict[str, str]:
    if not (session.chat and session.chat.turns):
        return {}
    return exemptable_values(session.suite, session.chat.draft())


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
    answers = _ANSWERS.parse(request.tree, ABSENT, Place()) or {}
    params = live_params({name: value for name, value in params.items() if value != ""})
    session = ChatSession(request.found.key, request.suite, params, **answers)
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
    _session(request).correct(request.get("turn"), answer, request.get("seen"))
    return done(refresh="transcript")


@router.action("chat/drop")
def drop(request: PageRequest) -> Response:
    _session(request).drop(request.get("turn"))
    undo = request.url("chat/put-back", chat=request.get("chat"), turn=request.get("turn"))
    return done("Removed the turn", refresh="transcript", undo=undo)


@router.action("chat/put-back")
def put_back(request: PageRequest) -> Response:
    _session(request).put_back(request.get("turn"))
    return done("Put back", refresh="transcript")


@router.action("chat/retry")
def retry(request: PageRequest) -> Response:
    if failed := (session := _session(request)).failed:
        session.send(failed.input)
    return done(refresh="transcript")


@router.action("chat/keep")
def keep(request: PageRequest) -> Response:
    """Exempt a value from masking, or stop doing so. An address holds only the value's hash."""
    (session := _session(request)).idle_chat()
    session.kept ^= {v for v in _personal_values(session) if digest(v) == request.get("value")}
    return done(refresh="transcript")


@router.action("chat/stop")
def stop(request: PageRequest) -> Response:
    _session(request).close()
    return done(refresh="transcript")


@router.action("chat/save")
def save(request: PageRequest) -> Response:
    session = _session(request)
    chat, destination = session.idle_chat(), destination_of(request, session.suite)[0]
    if request.get("seen") != session.state_of(chat.turns):
        raise CasewrightError(Problem("the chat has changed since it was shown", code="stale"))
    if kept := sorted(session.kept):
        chat.suite = with_exemptions(chat.suite, kept)
        if destination.into:
            edit_suite(destination.into, partial(with_exemptions, values=kept))
    saved = chat.save(
        destination,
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
