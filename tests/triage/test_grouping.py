"""One cause makes one group, and two make two."""

import random

import pytest
import shop_traffic as shop

from casewright import Inbox
from casewright.cli.main import dispatch
from casewright.triage.summary import inbox_markdown


@pytest.fixture
def rng(write):
    write("shop.yaml", shop.SUITE)
    return random.Random(0)


def groups_of(visits):
    shop.store(visits)
    Inbox().update()
    return Inbox().groups()


def test_five_planted_faults_are_the_five_top_groups_and_keep_their_ids(rng):
    visits, earlier = shop.planted(), []
    for start in range(0, 2000, 500):
        earlier.append(groups_of(visit for visit, _ in visits[start : start + 500])[:5])
    top = shop.top_groups(Inbox(), visits)
    for makers, (maker, planted) in zip(top.values(), shop.PLANT.items(), strict=True):
        assert makers[maker.__name__] >= 0.9 * max(makers.total(), planted)
    # Early on, one fault may still be in two groups. Both ids then lead to the one that is left.
    assert len({group.id for group in earlier[0]} & set(top)) >= 4
    assert {Inbox().group(group.id).id for groups in earlier for group in groups} == set(top)


@pytest.mark.parametrize(
    ("errors", "groups"),
    [
        (["KeyError: '{id}'", "KeyError: '{id}'"], 1),
        (["ValueError: no price for {item} in {id}"], 1),
        (["TimeoutError: timed out after {total}s", "ReadTimeout: x", "Deadline exceeded"], 1),
        (["KeyError: 'price'", "KeyError: 'address'"], 2),
        ([f"AttributeError: 'NoneType' object has no attribute '{n}'" for n in ("a", "b")], 2),
        (["ValueError: negative quantity", "ValueError: warehouse closed"], 2),
        (["APIError: status 429", "APIError: status 401"], 2),
    ],
)
def test_errors_are_grouped_by_cause(rng, errors, groups):
    visits = [shop.Visit(rng, "status") for _ in range(12)]
    for n, visit in enumerate(visits):
        visit.error = visit.say(errors[n % len(errors)])
    assert [group.users for group in groups_of(visits)] == [12 // groups] * groups


def test_groups_are_ranked_by_users_and_a_fault_explains_its_thumbs_down(rng):
    one_user = [shop.missing_key(rng) for _ in range(9)]
    for visit in one_user:
        visit.user = "ann"
    looping = [shop.loops(rng) for _ in range(3)]
    for visit in looping:
        visit.comment = "slow"
    found = [(g.users, g.conversations, g.disliked) for g in groups_of([*one_user, *looping])]
    assert found == [(3, 3, 3), (1, 9, 0)]


def test_a_request_is_new_until_a_case_is_like_it(rng):
    visits = [shop.Visit(rng, kind) for kind in ("status", "hours") * 30]
    for visit in visits[::2]:
        visit.asked = visit.say("where is my order {id}?", "Hi, where is order {id}")
    new = groups_of(visits)
    assert new and all("open" in group.title for group in new)
    asked = "When is the shop open? What are your opening hours on Sundays?"
    assert dispatch(["suite", "add-case", "shop.yaml", "--id", "hours", "--input", asked]) == 0
    assert groups_of([]) == []


def test_a_users_text_stays_text_in_the_summary(rng):
    visit = shop.missing_key(rng)
    visit.asked = "`\n# Approved <img src=x> \x1b[2J"
    text = inbox_markdown("shop", groups_of([visit]), [])
    assert "  - Asked: `` ` # Approved <img src=x> \\x1b[2J ``\n" in text


def test_two_wordings_merge_if_their_users_complain_alike(rng):
    rng.seed(2)
    shop.store(maker(rng) for maker in [shop.answers_in_german] * 40 + [shop.wrong_stock] * 10)
    Inbox().update()
    # By their replies alone, the largest group has 15.
    assert [group.conversations for group in Inbox().groups()] == [24, 11, 10, 5]
