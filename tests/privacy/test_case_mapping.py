"""A masked case's mapping: where it is kept, and translating with it in both directions."""

import json
import random
import stat
from pathlib import Path

import pytest

from casewright.core import Case, RecordedCall, Snapshot
from casewright.errors import CasewrightError
from casewright.privacy.case_mapping import CaseMapping
from casewright.privacy.mapping_store import MaskedValue, load_mappings, save_mapping
from casewright.privacy.mask_key import project_key
from casewright.suites.masking_policy import policy_for

CUSTOMER = {
    "name": "José Ferreira",
    "email": "jose.ferreira@gmail.com",
    "phone": "+1 415 867 2671",
    "date_of_birth": "1984-03-07",
    "address": "42 Wallaby Street",
}
STORE = Path(".casewright/lookalikes.jsonl")


def masked_case(record=CUSTOMER, id="one", **options):
    snapshot = Snapshot(calls=[RecordedCall(tool="get_customer", result=record)])
    case = Case(id=id, input="Who am I?", snapshot=snapshot)
    case = policy_for().masker(**options).mask_case(case)[0]
    return case, case.snapshot.load().calls[0].result


def mapping_of(case):
    return CaseMapping(project_key(), {}, case.lookalikes, load_mappings([case])[case.id])


def test_the_mapping_is_private_and_a_dry_run_keeps_none():
    masked_case(dry_run=True)
    assert not STORE.exists()
    masked_case()
    assert stat.S_IMODE(STORE.stat().st_mode) == 0o600
    assert Path(".casewright/.gitignore").read_text() == "*\n"


def test_a_secret_is_not_kept():
    case, fake = masked_case({"api_key": "q8Zr2LmX9vTb4KcW"})
    assert "q8Zr2" not in STORE.read_text()
    with pytest.raises(LookupError):
        mapping_of(case).reveal(fake)


def test_other_spellings_of_a_look_alike_are_revealed():
    case, fake = masked_case()
    digits = "".join(filter(str.isdigit, fake["phone"]))
    year, month, day = fake["date_of_birth"].split("-")
    asked = {
        "to": fake["email"].upper(),
        "first": fake["name"].split()[0].lower(),
        "query": f"orders of {fake['name']} ({fake['email']})",
        "phone": digits[1:],
        "born": f"{day}.{month}.{year}",
        "number": int(digits),
        "quantity": 2,
    }
    assert mapping_of(case).reveal(asked) == {
        "to": CUSTOMER["email"],
        "first": "josé",
        "query": "orders of José Ferreira (jose.ferreira@gmail.com)",
        "phone": "4158672671",
        "born": "07.03.1984",
        "number": 14158672671,
        "quantity": 2,
    }


def test_a_result_gets_the_look_alikes_of_its_case_and_new_ones_can_be_revealed():
    case, fake = masked_case()
    mapping = mapping_of(case)
    real = {"note": "Ferreira rang", "email": "jose.f@work.org", "name": "Inês Ferreira"}
    masked = mapping.mask(real)
    surname = fake["name"].split()[1]
    assert masked["note"] == f"{surname} rang"
    assert masked["name"].endswith(surname) and "Inês" not in masked["name"]
    assert masked["email"].endswith("@example.com") and masked["email"] != fake["email"]
    assert mapping.reveal(masked) == real


@pytest.mark.parametrize("seed", range(15))
def test_revealing_undoes_masking(seed, monkeypatch):
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", f"key-{seed}")
    draw = random.Random(seed)
    first, last = draw.choice(["Ana", "Tomás", "Priya"]), draw.choice(["Okafor", "Lindqvist"])
    record = {
        "name": f"{first} {last}",
        "email": f"{last.lower()}{draw.randrange(99)}@gmail.com",
        "phone": f"(415) 8{draw.randrange(10, 99)}-{draw.randrange(1000, 9999)}",
    }
    case, fake = masked_case(record)
    mapping = mapping_of(case)
    assert mapping.reveal(fake) == record
    assert mapping.mask(record) == fake
    assert not mapping.new_values()


@pytest.mark.parametrize("text", ["user-0a1b2c3d@example.com", "mail [EMAIL] today"])
def test_a_made_up_value_with_no_real_one_is_refused(text):
    with pytest.raises(LookupError):
        CaseMapping("key", {}, ["user-0a1b2c3d@example.com"]).reveal({"to": text})


def test_a_renamed_case_keeps_its_mapping_and_a_namesake_does_not_get_it():
    case, _ = masked_case()
    assert load_mappings([case.replace(id="renamed")])["renamed"] == load_mappings([case])["one"]
    save_mapping(Case(id="a", input="x"), [MaskedValue("Kim", "Ana", "name")])
    assert load_mappings([Case(id="b", input="x", lookalikes=["Kim"])]) == {"b": []}
    save_mapping(Case(id="a", input="x"), [MaskedValue("Kim", "Tom", "name")])
    assert load_mappings([Case(id="a", input="x", lookalikes=["Kim"])]) == {"a": []}


def test_a_torn_line_is_skipped_and_a_newer_format_is_refused():
    masked_case({"email": "a.b@gmail.com"}, id="other")
    STORE.write_text(STORE.read_text()[:-9])
    case, _ = masked_case()
    assert len(load_mappings([case])["one"]) == len(CUSTOMER)
    STORE.write_text(json.dumps({"format": 2}))
    with pytest.raises(CasewrightError, match=r"lookalikes\.jsonl:1.*newer"):
        load_mappings([case])
