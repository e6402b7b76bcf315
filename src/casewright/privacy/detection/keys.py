"""Which keys hold personal data, in any naming style."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from casewright.privacy.detection.phrases import unaccented
from casewright.privacy.detection.words import word_set

# Written without separators: `api_key`, `apiKey`, `X-API-Key` and `APIKEY` all hold `apikey`.
_KINDS = {
    "secret": "password passwd pwd passphrase passcode secret token apikey accesskey privatekey "
    "secretkey accesstoken authtoken refreshtoken clientsecret authorization cookie credential "
    "accountkey pin cvv cvc otp securityanswer secretanswer securitycode recoverycode "
    "passwort kennwort motdepasse contrasena senha wachtwoord haslo losenord adgangskode "
    "passord salasana пароль",
    "email": "email emailaddress emailadresse emailadres courriel correo correoelectronico epost "
    "sahkoposti",
    "phone": "phone phonenumber telephone tel mobile cellphone fax msisdn whatsapp telefon "
    "telefonnummer handy handynummer rufnummer mobilnummer telefono movil celular cellulare "
    "telefone telemovel telefoon telefoonnummer telefonu puhelin puhelinnumero телефон",
    "us_ssn": "ssn socialsecurity",
    "credit_card": "creditcard debitcard cardnumber cardno ccnumber kreditkarte "
    "kartennummer kreditkartennummer numerodecarte cartebancaire numerodetarjeta numerotarjeta "
    "cartadicredito numerocarta kaartnummer kortnummer",
    "iban": "iban",
    "date_of_birth": "dob dateofbirth birthdate birthday geburtsdatum geburtstag "
    "datedenaissance datenaissance fechadenacimiento fechanacimiento datadinascita datanascita "
    "datadenascimento datanascimento geboortedatum dataurodzenia fodelsedatum fødselsdato "
    "syntymaaika datumnarozeni датарождения",
    "address": "address addr street streetaddress postcode postalcode zipcode zip housenumber "
    "houseno strasse hausnummer plz postleitzahl rue codepostal direccion domicilio calle "
    "codigopostal indirizzo civico endereco morada rua logradouro cep straat straatnaam "
    "huisnummer ulica ulice adresa kodpocztowy postnummer postinumero адрес улица",
    "name": "firstname lastname middlename fullname givenname familyname surname forename "
    "lname maidenname nickname legalname cardholder accountholder vorname nachname familienname "
    "geburtsname kundenname kontoinhaber karteninhaber prenom nomdefamille nomcomplet apellido "
    "nombrecompleto cognome nomecompleto sobrenome apelido voornaam achternaam klantnaam imie "
    "nazwisko fornamn efternamn fornavn efternavn etternavn etunimi sukunimi prijmeni фамилия "
    "отчество фио",
    "sensitive_field": "passport nationalid taxid driverlicense driverslicense routingnumber "
    "bankaccount ipaddress macaddress accountnumber accountno acctno acctnumber sortcode "
    "nationalinsurance ninumber nino nhsnumber socialinsurance taxnumber idcard identitycard "
    "identitynumber drivinglicence drivinglicense driverslicence driverlicence medicalrecordnumber "
    "mrn aadhaar kontonummer reisepass reisepassnummer passnummer personalausweis ausweisnummer "
    "personalausweisnummer steuerid steuernummer sozialversicherungsnummer versichertennummer "
    "fuhrerschein passeport securitesociale numerodecompte numerocompte pasaporte dni nie nif curp "
    "seguridadsocial numerodecuenta numerocuenta passaporto codicefiscale numeroconto passaporte "
    "cpf paspoort paspoortnummer bsn rekeningnummer paszport pesel numerkonta personnummer cpr "
    "fødselsnummer henkilotunnus rodnecislo паспорт",
}
#: The ends of words that other languages join, as in `Lieferadresse`.
_ADDRESS_ENDINGS = ("adresse", "adressen", "anschrift", "adres", "adress", "osoite")
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
OPAQUE_WORDS = word_set(f"{_KINDS['secret']} {_KINDS['sensitive_field']}")
#: What stands under a sensitive key when there is no value.
BLANKS = word_set("none null nil n/a na unknown redacted true false yes no string")
#: A key that ends in one of these says something about the value, and does not hold it.
_ABOUT = word_set(
    "count counts type kind id ids status verified valid confirmed enabled required sent template "
    "format length limit limits usage used budget cost price amount balance total brand source "
    "provider method policy expiry expires expiration at time date updated changed url uri file "
    "path model plan app country state province region currency preference preferences "
    "notifications consent in out error reason scope default role category index symbol "
    "land pays pais paese kraj typ tipo statut estado stato"
)
_OF_A_MESSAGE = word_set("subject body text content message description label draft summary")
_NOT_HELD = word_set("is has max min num total use include page next pagination continuation eos")
_PEOPLE = word_set(
    "customer user passenger patient person people guest employee member contact recipient sender "
    "holder owner buyer traveler traveller applicant student caller payee beneficiary tenant "
    "spouse subscriber attendee candidate kunde kunden empfanger absender "
    "passagier passager destinataire titulaire utilisateur cliente usuario pasajero destinatario "
    "titular utente passeggero klant ontvanger"
)
#: A `name` under one of these is a person's, though its own value need not be.
_OWNERS = _PEOPLE | word_set("client profile driver billing shipping")
#: The word `name`, which is as often a product's or a tool's.
_NAME_WORDS = word_set("name names nom nombre nome naam namn navn nimi jmeno имя")
_ADDRESSEES = word_set("shipto billto soldto deliverto attn attention careof signedby")
_NOT_PEOPLE = word_set(
    "product products brand manufacturer model city town country state airport hotel airline "
    "carrier store color colour plan category produkt marke stadt ort produit marque ville "
    "producto marca ciudad prodotto citta"
)
_OF_A_PRODUCT = word_set("sku brand stock product variants manufacturer")
_OF_A_THING = word_set(
    "price sku quantity qty product item arguments args parameters input description version "
    "type category brand stock model tool function url path size cost amount rating"
)
#: `{name: password, value: ...}` and `{columns: [dob], rows: [[...]]}`.
_LABELLED_BY = {"value": word_set("name key field label")} | dict.fromkeys(
    ("rows", "data", "values"), word_set("columns header headers fields")
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+")
_NAME = re.compile(r"[^\W\d_]{1,30}+(?:[ ,.'’-]{1,2}[^\W\d_]{1,30}+){0,5}\.?")
#: As often a file's or a function's name, and a cell of a sheet.
_SHORT_NAME_KEYS = word_set("fname mname")
_CELL_KEY = re.compile(r"(?:.* )?(?:cell|mob)(?: (?:no|nr|num|number))?")
_PHONE = re.compile(r"\+?(?:[ ().-]{0,2}[0-9]){7,15}")
#: Stands for a kind: the key is about its parent's value, so the parent's kind does not apply.
_PLAIN = ""


def words_of(key: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(unaccented(key[:200]).replace("ß", "ss"))]


@lru_cache(maxsize=8192)
def kind_of_key(key: str, extra: frozenset[str] = frozenset()) -> str | None:
    """Return the kind of value that `key` holds, `_PLAIN`, or `None` if it does not say."""
    words = words_of(key)
    for end in range(len(words), 0, -1):
        for start in range(max(end - 6, 0), end):
            phrase = "".join(words[start:end])
            if phrase in extra:
                return "sensitive_field"
            singular = "" if phrase.endswith("tokens") else re.sub("(?<=ss)es$|s$", "", phrase)
            kind = _KIND_OF.get(phrase) or _KIND_OF.get(singular)
            if not kind and start == end - 1 and phrase.endswith(_ADDRESS_ENDINGS):
                kind = "address"
            if kind:
                last = words[-1] if end < len(words) else ""
                # `credit_card_4421486` is the id of a record.
                about = last in _ABOUT or (last.isdigit() and len(last) > 2)
                about = about or (kind in ("email", "phone") and last in _OF_A_MESSAGE)
                return _PLAIN if about or _NOT_HELD.intersection(words[:start]) else kind
    return _PLAIN if words and words[-1] in _ABOUT else None


def labels_in(holder: Mapping[Any, Any], key: str) -> str | list[str] | None:
    """Return what names `holder[key]` from beside it: a field's label, or a table's columns."""
    if not (names := _LABELLED_BY.get(key.lower())):
        return None
    found = (item for name, item in islice(holder.items(), 50) if str(name).lower() in names)
    for label in found:
        if key.lower() == "value":
            if isinstance(label, str):
                return label
        elif isinstance(label, list) and all(isinstance(column, str) for column in label):
            return label
    return None


@lru_cache(maxsize=8192)
def _name_key_type(key: str) -> str | None:
    """Classify how a key could hold a person's name: `customer_name`, `name` or `customer`."""
    words = words_of(key)
    if "".join(words) in _ADDRESSEES:
        return "person"
    if not _SHORT_NAME_KEYS.isdisjoint((*words[-1:], "".join(words[-2:]))):
        return "short"
    if len(words) > 1 and words[0] in _NAME_WORDS and words[-1] in _OWNERS:
        return "owned"
    if words and words[-1] in _NAME_WORDS:
        if len(words) == 1 or words[0] == "display":
            return "bare"
        return "owned" if words[-2] in _OWNERS else None
    return "person" if words and words[-1].removesuffix("s") in _PEOPLE else None


@lru_cache(maxsize=8192)
def _is_cell_key(key: str) -> bool:
    return bool(_CELL_KEY.fullmatch(" ".join(words_of(key))))


@lru_cache(maxsize=8192)
def depends_on_record(key: str) -> bool:
    """Whether `kind_by_value`, `labels_in` or the tests for a thing can say anything of `key`."""
    is_ambiguous = _is_cell_key(key) or _name_key_type(key) is not None
    return is_ambiguous or is_about_a_thing(key) or key.lower() in _LABELLED_BY


def kind_by_value(key: str, holder: Mapping[str, Any], parent: str) -> str | None:
    """Judge the kind of `holder[key]` by its value, for a key that has several meanings."""
    if _is_cell_key(key):
        value = holder[key]
        return "phone" if isinstance(value, str | int) and _PHONE.fullmatch(str(value)) else None
    return "name" if _holds_a_name(key, holder, parent) else None


@lru_cache(maxsize=8192)
def is_about_a_thing(key: str) -> bool:
    """Whether `key` holds the name of a product or a place, like `brand` and `hotel_name`."""
    words = [word for word in words_of(key) if word not in _NAME_WORDS]
    return bool(words) and words[-1] in _NOT_PEOPLE


def names_a_thing(key: str, holder: Mapping[str, Any], parent: str) -> bool:
    """Whether `holder[key]` is a bare `name`, and that of a product or a place."""
    if _name_key_type(key) != "bare":
        return False
    others = {word for other in islice(holder, 50) for word in words_of(str(other))}
    is_priced = "price" in others and " " not in holder[key]
    return is_about_a_thing(parent) or is_priced or not _OF_A_PRODUCT.isdisjoint(others)


def _holds_a_name(key: str, holder: Mapping[str, Any], parent: str) -> bool:
    """Whether `holder[key]` names a person. A bare `name` is as often a tool or a product."""
    if (naming := _name_key_type(key)) is None:
        return False
    value = holder[key]
    if isinstance(value, dict):
        return naming != "person" and not {"first", "last", "given", "family"}.isdisjoint(value)
    names = value if isinstance(value, list) else [value]
    if not (names and all(isinstance(name, str) and _NAME.fullmatch(name) for name in names)):
        return False
    if naming == "short":
        has_a_surname = any(kind_of_key(str(other)) == "name" for other in islice(holder, 50))
        return has_a_surname or (names[0][0].isupper() and "." not in names[0][:-1])
    titled = names[0].istitle() and len(names[0].split()) <= 3
    if naming != "bare":
        return naming == "owned" or (titled and " " in names[0])
    others = list(map(str, islice(holder, 50)))
    if any(kind_of_key(other) in ("email", "phone", "date_of_birth", "us_ssn") for other in others):
        return True
    if any(_OF_A_THING.intersection(words_of(other)) for other in others):
        return False
    if any(word.removesuffix("s") in _OWNERS for word in words_of(parent)):
        return True
    if parent in ("input", "params") or (parent in ("output", "value") and " " in names[0]):
        return titled
    return titled and any(
        kind_of_key(other) == "address" or _name_key_type(other.removesuffix("_id")) == "person"
        for other in others
    )
