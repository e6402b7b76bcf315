"""Which tools change something, going by their names."""

from __future__ import annotations

from casewright.privacy.keys import word_set, words_of

_READING = word_set(
    "calculate can check count describe estimate fetch find get has is list load look lookup "
    "preview query read retrieve search show validate verify view"
)
_WRITING = word_set(
    "activate add append apply approve archive assign ban block book buy call cancel change "
    "charge clear close commit confirm create deactivate delete deploy deposit disable drop edit "
    "enable escalate exchange exec execute forward freeze grant insert install invite issue kill "
    "lock make mark merge modify move notify open patch pay place post publish purchase push put "
    "rebook refund register reject remove rename renew replace reply reschedule reserve reset "
    "restart return revoke run save schedule sell send set start stop store submit subscribe "
    "suspend terminate transfer unblock unlock unsubscribe update upgrade upload upsert withdraw "
    "write"
)


def has_side_effects(tool: str) -> bool:
    """The first verb decides: `get_refund_policy` reads, and `billing_refund` writes."""
    verbs = (word for word in words_of(tool) if word in _READING or word in _WRITING)
    return next(verbs, "") in _WRITING
