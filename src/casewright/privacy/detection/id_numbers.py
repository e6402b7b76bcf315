"""National, passport and account numbers in free text, by a word before them or by their form."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import import_module

from casewright.privacy.detection.phrases import unaccented
from casewright.privacy.findings import TextSpan

_CUE = re.compile(
    r"\b(?:passport|reisepass|passnummer|passeport|pasaporte|passaporto|passaporte|paspoort|"
    r"paszport|паспорт|national (?:id|identity|insurance)|identity card|id card|ni number|nino|"
    r"nhs|(?:personal)?ausweis|carte d'identite|carta d'identita|dni|nie(?= ?[:xyz])|nif|cpf|curp|"
    r"codice fiscale|bsn|burgerservice|pesel|personnummer|fødselsnummer|cpr|henkilotunnus|"
    r"aadhaar|social insurance|securite sociale|seguridad social|(?:sozial)?versicherungs|"
    r"tax (?:id|number|file)|taxpayer|steuer(?:-?id|nummer|identifikations)|"
    r"driv(?:er'?s?|ing) licen[cs]e|fuhrerschein|permis de conduire|rijbewijs|medicare|"
    r"medical record|(?:bank|checking|savings) account|(?:account|acct\.?|a/c) ?(?=n[uor]|#)|"
    r"account(?=:? \d{8})|routing|sort code|konto|numero de compte|numero de cuenta|"
    r"numero di conto|numero da conta|rekening|numer konta)"
    r"(?:nummer|nr|u)?\b"
    r"(?:[\s.:#=*\"'-]|\b(?:number|num|no|nr|nummer|numero|n[º°]|id|card|is|it's|was|ist|lautet|"
    r"est|le|es|el|e|to|er|ar)\b|°){0,12}+"
)
# Groups with a digit, or of a few capitals, as in `QQ 12 34 56 C`.
_GROUP = r"(?:[A-Za-z]{0,7}+[0-9][0-9A-Za-z]{0,24}+|[A-Z]{1,2}+\b(?! [a-z]))"
_VALUE = re.compile(rf"(?:[A-Z]{{1,4}}-)?{_GROUP}(?:[ ./-]{_GROUP}){{0,7}}")
_DATE_OR_PRICE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d+\.\d\d")
_FEWEST_DIGITS = 5
#: Forms that say what they are, each with the module of `stdnum` that tests its check digit.
_FORMS = {
    "": r"[A-CEGHJ-TW-Z]{2} \d\d \d\d \d\d [A-D]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "fi.hetu": r"[0-3]\d[01]\d{3}[-A]\d{3}[\dA-Y]",
    "se.personnummer": r"(?:19|20)?\d\d[01]\d[0-3]\d-\d{4}",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
}
_ANY_FORM = re.compile(rf"(?<![\w#-])(?:{'|'.join(_FORMS.values())})(?![\w-])")
_REFERENCE = re.compile(r"(?:order|invoice|ticket|booking|ref\w*|sku)\W{1,3}(?:\w+\W{1,3})?$", re.I)
# Every such number has this many digits close together.
_SIGN = re.compile(rf"[0-9](?:[ ./A-Z-]{{0,2}}+[0-9]){{{_FEWEST_DIGITS - 1},}}+")


def find_id_numbers(text: str) -> Iterator[TextSpan]:
    """Find the id numbers in `text`, which has been made plain."""
    for sign in _SIGN.finditer(text):
        near = max(sign.start() - 60, 0)
        before = unaccented(text[near : sign.start() + 8]).lower()
        for cue in _CUE.finditer(before.replace("’", "'")):
            value = _VALUE.match(text, near + cue.end())
            if value and value.end() > sign.start() and not _DATE_OR_PRICE.fullmatch(value[0]):
                yield TextSpan(*value.span(), "sensitive_field")
        form = _ANY_FORM.search(text, max(sign.start() - 6, 0), sign.end() + 3)
        if form and _is_valid(form[0]) and not _REFERENCE.search(text, near, form.start()):
            yield TextSpan(*form.span(), "sensitive_field")


def _is_valid(number: str) -> bool:
    return any(
        not module or import_module(f"stdnum.{module}").is_valid(number)
        for module, form in _FORMS.items()
        if re.fullmatch(form, number)
    )
