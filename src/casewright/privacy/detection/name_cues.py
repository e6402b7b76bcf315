"""The words beside a person's name that show it to be one, in the main European languages."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache

from casewright.privacy.detection.phrases import unaccented
from casewright.privacy.detection.words import FUNCTION_WORDS, word_set


class Cue(IntEnum):
    """How strongly the words around it say that a word is a name."""

    #: `the`, `in`: more likely a thing or a place.
    AGAINST = -2
    #: `to`, `from`, or a noun after it: as likely a place or a brand.
    DOUBT = -1
    NONE = 0
    #: `with`, `said`: enough for a listed name that is no ordinary word.
    WEAK = 1
    #: `I am`, `this is`: enough for any listed given name, or for two unlisted words.
    INTRODUCTION = 2
    #: `Dear`, `my wife`: enough for one unlisted word too.
    ADDRESS = 3
    #: `Mrs`, `my name is`: enough for nearly any word.
    CERTAIN = 4


TITLES = word_set(
    "mr mrs ms mx miss dr prof professor doctor herr herrn frau monsieur madame mademoiselle mme "
    "mlle senor senora senorita sr sra srta signor signore signora sig dott senhor senhora dhr "
    "mevr mevrouw meneer pani fru"
)
#: A person says what they are called. The name may then be in lower case.
NAMING = (
    r"(?:my|his|her|first|last|full|maiden|family|given) ?(?:sur)?name(?: is|'s| was)|surname is|"
    r"ich hei(?:ss|ß)e|mein (?:vor|nach)?name ist|m'appelle|mon (?:pre)?nom est|me llamo|"
    r"mi (?:nombre|apellido) es|mi chiamo|mio (?:cog)?nome e|chamo-me|me chamo|meu nome e|"
    r"ik heet|mijn (?:voor|achter)?naam is|nazywam sie|mam na imie|jag heter|jeg heter|"
    r"jeg hedder|mitt? navn er|mitt namn ar|nimeni on|jmenuji se|ma numesc|меня зовут|λεγομαι"
)
_LABELS = "(?:vor|nach|familien)name|prenom|apellidos?|cognome|(?:voor|achter)naam|nazwisko"
_RELATIVES = (
    "wife|husband|partner|spouse|son|daughter|kid|child|mother|mom|mum|father|dad|brother|sister|"
    "friend|colleague|coworker|boss|neighbou?r|aunt|uncle|cousin|niece|nephew|fiancee?|"
    "(?:girl|boy)friend|grand(?:mother|father|ma|pa|son|daughter)|landlord|roommate|"
    "mann|ehemann|ehefrau|sohn|tochter|mutter|vater|bruder|schwester|freund(?:in)?|kolleg(?:e|in)|"
    "mari|femme|epouse?|fils|fille|mere|pere|frere|soeur|amie?|espos[oa]|marido|mujer|hij[oa]|"
    "madre|padre|herman[oa]|amig[oa]|moglie|marito|figli[oa]|fratello|sorella|filh[oa]|vrouw|"
    "zoon|dochter"
)
_BEFORE = {
    Cue.CERTAIN: rf"(?:{NAMING}):?|(?:{_LABELS}) ?:|(?:{'|'.join(sorted(TITLES))})\.?",
    Cue.ADDRESS: (
        rf"(?:{_RELATIVES})(?:,| is| is called| was called)?|"
        "(?:hi|hello|hey|dear|thanks|thank you|good (?:morning|afternoon|evening)|hallo|liebe[r]?|"
        "danke|guten tag|bonjour|salut|chere?|merci|hola|estimad[oa]|querid[oa]|gracias|ciao|"
        "gentile|grazie|ola|prezad[oa]|obrigad[oa]|beste|hoi|hej|hei|czesc),?|"
        "(?:regards|sincerely|cheers|best wishes|gru(?:ss|ß)(?:en?)?|cordialement|saludos|"
        "atentamente|saluti|cumprimentos|groet(?:en)?|pozdrawiam|halsningar|hilsen)[,.!]?|"
        "(?:customer|passenger|patient|guest|recipient|sender|holder|contact|attn|signed|author|"
        "kund(?:e|in)|empfanger|client|cliente|destinataire|destinatario):|"
        "(?:first|last|full|sur) ?name\\?|calls? me|"
        "under the name(?: of)?|in the name of|on behalf of|au nom de|a nombre de|"
        "a nome di|em nome de|auf den namen|op naam van"
    ),
    Cue.INTRODUCTION: (
        "i am|i'm|im|this is|it's|name(?: is|:|\\?)?|named|ich bin|hier (?:ist|spricht)|je suis|"
        "c'est|soy|sono|sou(?: [oa])?|ik ben|jestem|jag ar|jeg er|nom ?:|nombre:|nome:|naam:|"
        "(?:speak|spoke|speaking|talk|talked|talking|chatted) (?:to|with)|ask for|best,|"
        "customer|passenger|patient|guest"
    ),
    Cue.WEAK: "with|by|ask|asked|tell|told|says|said|called|met|cc|mit|avec|con|com|from:|to:",
    Cue.DOUBT: "to|from|at|of|von|bei|de|da|para|desde|van|till|til|fra|do",
    Cue.AGAINST: (
        "the|a|an|my|your|our|its|their|this|new|in|near|via|der|die|das|dem|den|eine?[nmr]?|"
        "meine?[nmr]?|ihre?[nmr]?|im|am|zum|zur|nach|aus|le|la|les|une?|mon|ma|el|los|las|una|en|"
        "mi|il|het|een|mijn|naar"
    ),
}
_CUES = re.compile(
    r"(?<![\w'])(?:"
    + "|".join(f"(?P<{cue.name}>{words})" for cue, words in _BEFORE.items())
    + r")[\s*\"]{1,6}$"
)
_AFTER = re.compile(
    r"['’]s\b|,? (?:said|says|told|asked|wrote|writes|called|replied|lives|lived|works|wants|"
    r"who|here|speaking|sagt|sagte|schrieb|wohnt|hier|habite|dijo|vive)\b"
)
_OF_ONESELF = re.compile(
    r"(?<![\w'])(?:i am|i'?m|this is|ich bin|je suis|soy|sono|ik ben|jestem|jag ar|jeg er) $"
)
_NEXT_WORD = re.compile(r" ([a-z]{1,20}+)")


def _before(text: str, start: int) -> str:
    return unaccented(text[max(start - 32, 0) : start]).lower().replace("’", "'")


def follows_an_introduction(text: str, start: int) -> bool:
    """Whether the speaker is about to say who they are, as after `I'm`."""
    return _OF_ONESELF.search(_before(text, start)) is not None


# A text is read again once it is masked, with the same words before each look-alike.
@lru_cache(maxsize=1024)
def _cue_at_end(before: str) -> Cue:
    match = _CUES.search(before)
    return Cue[match.lastgroup] if match and match.lastgroup else Cue.NONE


def cue_for(text: str, start: int, end: int) -> Cue:
    """Rate how strongly the words around `text[start:end]` mark it as a name."""
    cue = _cue_at_end(_before(text, start))
    if cue in (Cue.NONE, Cue.DOUBT) and _AFTER.match(text, end):
        return Cue.WEAK
    following = _NEXT_WORD.match(text, end)
    if cue is Cue.NONE and following and following[1] not in FUNCTION_WORDS["en"]:
        return Cue.NONE if following[1].endswith("ed") else Cue.DOUBT
    return cue
