import re

import pytest

from casewright import Case, Trace
from casewright.checks import CheckRegistry
from casewright.core import Snapshot, TraceTurn
from casewright.privacy import PIIMasker
from casewright.privacy.detection import lexicon

mask = PIIMasker().mask_value
lookalike = PIIMasker("lookalike", salt="s").mask_value


@pytest.mark.parametrize(
    "marked",
    [
        "Hi, my name is <Marisol Quenneville>. Where is my kettle?",
        "Tell <Siobhan O'Connor> and <Mary-Jane McAllister> that <J. Smith> called",
        "Thank you, <Mia>. Mrs. <Okonkwo> and my son <Tybalt> fly on Monday",
        "A refund for <Mark Quenneville> and Mrs <Anna Kettle>",
        "Hi, I'm <Mei Brown>, and I'm contacting you",
        "Dear <Mei Brown>, this is <Mei Kovacs>",
        "I am <Tomasz Spoon> and this is <Mei Ling White>",
        "Hello, this is <Gift Kovacs> I need help",
        "hi this is <priya raman>, and my name is <rose>",
        "Sehr geehrte Frau <Özdemir>, die Rechnung vom Mai ist da. Viele Grüße, <Katrin>",
        "Guten Tag, hier ist <Jürgen Brandstätter>. Meine Bestellung fehlt.",
        "Bonjour, je m'appelle <Aurélie Fontaine> et je suis à Lyon",
        "Hola, soy <Iñaki Etxeberria> y vuelo a Santiago en Mayo",
        "Buongiorno, sono <Giulia Esposito>. La mia carta è bloccata",
        "Hoi, ik ben <Sanne de Vries>",
        "Dzień dobry, nazywam się <Agnieszka Wiśniewska>",
        "Здравствуйте, меня зовут <Иван Петров>",
        "my user is <mia>_<li>_3668, or <ana>.<silva>, or <OmarRossi>7",
    ],
)
def test_a_name_is_masked(marked):
    assert mask(re.sub("[<>]", "", marked)) == re.sub("<.*?>", "[NAME]", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "I live at <Lindenstrasse 14>, <10969> Berlin",
        "an die <Berliner Straße 5a> statt nach Hamburg",
        "j'habite <12 bis rue des Lilas>, <69003> Lyon",
        "vivo en <Calle Mayor 5>, Madrid",
        "abito in <Via Giuseppe Verdi 23>, Milano",
        "<Keizersgracht 123>, <1015 CJ> Amsterdam",
        "<ul. Marszałkowska 10/4>",
        "moro na <Rua das Flores, 45>. Obrigado",
        "jag bor på <Storgatan 12>",
        "send it to <14 maple street> please",
        "<221B Baker Street, Flat 2>, London <NW1 6XE> or <PO Box 123>",
        "<975 Sunset Drive>, Austin, TX <78750>, USA",
        "<4 Mill Lane>, <Little Snoring> <NR21 0AA>",
        "vivo en <calle mayor 5>",
        "<14 maple street>, austin tx <78750>",
        "<12 Elm Road> for 12345",
        "<12 Elm Road>, Order 12345",
        "my address is <Nordkap 7>",
    ],
)
def test_a_street_is_masked(marked):
    assert mask(re.sub("[<>]", "", marked)) == re.sub("<.*?>", "[ADDRESS]", marked)


@pytest.mark.parametrize(
    "text",
    [
        "Fly from Austin to Charlotte in April or June, then Santa Clara, Sydney and Jordan",
        "I'm Very Angry. This is Black Friday, this is Apple Pay, and I am Still Waiting",
        "This is Customer Service, this is New York, and this is Best Buy. I sent Dark Brown",
        "Meet at Victoria Station or Chicago O'Hare or Hartsfield-Jackson Atlanta",
        "Do you sell Bosch drills, the Billy bookcase, Air Jordan 4 or Calvin Klein jeans?",
        "Will it arrive? Mark it as paid. Bill me later. Grant access. Rose gold, please",
        "my name is wrong on the ticket. I am Gold member. This is Urgent. I'm Canadian",
        "Will Acme pay? Parts and Pages, MCPTool, CC BY-SA",
        "Hi Team, Dear Customer, Hello World",
        "Ich bin Kunde seit August. Der Koch im Hotel Adler sagt, Winter Reifen sind teuer.",
        "claude-sonnet-4, max_tokens, mark_read, grace_period_30, JavaScript, san_jose_01",
        "Send it to Terminal 2. Ship to Germany 2 days. Place Order 5. A 2 TB External Drive",
        "Sitzplatz 45, Parkplatz 3, Garantie 2 Jahre, Hinweg 3 Stunden",
        "my account 2 is closed, my passport expires 2027-01-01, order 12345678Z",
        "look at the dot com boom",
    ],
)
def test_stays(text):
    assert mask(text) == text


def test_a_customers_city_stays_if_the_case_speaks_of_it_as_a_place():
    record = {"first_name": "Ana", "address": {"street": "12 Elm Road", "city": "Houston"}}
    hidden = {"first_name": "[NAME]", "address": {"street": "[ADDRESS]", "city": "[ADDRESS]"}}
    assert mask(["Fly me to Denver", record]) == ["Fly me to Denver", hidden]
    hidden["address"]["city"] = "Houston"
    assert mask(["Fly me to Houston", record]) == ["Fly me to Houston", hidden]


def test_a_product_that_the_case_names_is_no_person():
    value = ["Is Emma Larsson in stock?", {"name": "Emma Larsson", "sku": "A1"}]
    assert mask(value) == value
    assert mask(value[0]) == "Is [NAME] in stock?"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("card ٤١١١ ١١١١ ١١١١ ١١١١", "card [CREDIT_CARD]"),
        ("+۹۷۱ ۵۰ ۱۲۳ ۴۵۶۷ or ০৭৮-০৫-১১২০", "[PHONE] or [US_SSN]"),
        ("my passport number is C01X00T47.", "my passport number is [SENSITIVE_FIELD]."),
        ("account no. 000123456789 and", "account no. [SENSITIVE_FIELD] and"),
        ("Kontonummer: 532013000", "Kontonummer: [SENSITIVE_FIELD]"),
        ("QQ 12 34 56 C, 12345678Z, 12345678A", "[SENSITIVE_FIELD], [SENSITIVE_FIELD], 12345678A"),
        ("geboren am 17. März 1984", "geboren am [DATE_OF_BIRTH]"),
        (
            "née le 03/02/1988, nacido el 5 de mayo de 1990",
            "née le [DATE_OF_BIRTH], nacido el [DATE_OF_BIRTH]",
        ),
        ("Handynummer 017612345678", "Handynummer [PHONE]"),
        ("mein Passwort lautet geheim42", "mein Passwort lautet [SECRET]"),
        ("ana at shop dot test or bo[at]shop.test", "[EMAIL] or [EMAIL]"),
    ],
)
def test_other_scripts_languages_and_numbers(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ("Nachname prénom apellidos cognome achternaam nom_client", "NAME"),
        ("Straße Lieferadresse código_postal indirizzo huisnummer", "ADDRESS"),
        ("Geburtsdatum dateDeNaissance fecha_nacimiento", "DATE_OF_BIRTH"),
        ("Téléphone Telefonnummer móvil", "PHONE"),
        ("contraseña mot_de_passe security_answer", "SECRET"),
        ("account_number national_insurance_number codiceFiscale Steuer-ID", "SENSITIVE_FIELD"),
    ],
)
def test_keys_in_other_languages(keys, kind):
    for key in keys.split():
        assert mask({key: "opaque"}) == {key: f"[{kind}]"}


def test_lookalikes_are_names_and_agree_everywhere():
    said, record, *ids = lookalike(
        ["I am Mia Li", {"first_name": "Mia", "last_name": "Li"}, "mia_li_3668", "MiaLi88"]
    )
    first, last = record.values()
    assert first.lower() in lexicon.stand_ins_for("anna")
    assert last.lower() in lexicon.names().family
    assert said == f"I am {first} {last}"
    assert ids == [f"{first}_{last}_3668".lower(), f"{first}{last}88"]


def test_a_street_and_a_number_agree_with_a_tools_arguments():
    args = {"strasse": "Lindenstraße", "hausnummer": "14", "plz": "10969", "ni_number": "QQ123456C"}
    said, made = lookalike(["Lindenstraße 14, 10969 Berlin, QQ 12 34 56 C", args])
    street, number, postcode, insurance = made.values()
    assert not set(made.values()) & set(args.values())
    assert street.endswith("straße")
    assert said.replace(" ", "") == f"{street}{number},{postcode}Berlin,{insurance}"


def test_more_people_than_names_stay_distinct():
    real = ["".join("bcdfghjklm"[int(d)] + "u" for d in f"{n:04}") for n in range(900)]
    case = Case(id="a", input={"last_name": real}, snapshot=Snapshot(calls=[]))
    masker = PIIMasker(salt="s")
    masked, _ = masker.mask_case(case)
    assert len(set(masked.input["last_name"]) - set(real)) == len(real)
    assert masker.scan_case(masked) == []


@pytest.mark.parametrize(
    ("options", "reply", "passes"),
    [
        (True, "Hi Mia Li, I asked Omar Rossi in our warehouse.", True),
        (["name"], "Hi Mia Li, it has shipped.", True),
        (["name"], "Hi Mia, Omar Rossi ordered the same.", False),
    ],
)
def test_no_pii_lets_an_agent_greet_its_customer(options, reply, passes):
    (bound,) = CheckRegistry().bind({"no_pii": options})
    trace = Trace(turns=[TraceTurn(input="I am mia_li_3668", output=reply)])
    assert bound.check.function(trace, **bound.options).passed == passes
