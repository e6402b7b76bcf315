import csv
import random
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright.cases import similarity_join, word_sets
from casewright.cases.normalize import normalise
from casewright.cases.similarity_join import similar_groups
from casewright.cases.word_sets import WordSets


def features(text):
    return {*text.split(), *pairwise(text.split())}


def by_brute_force(texts, threshold, families=None):
    sets = [features(text) for text in texts]
    groups = [{n} for n in range(len(texts))]
    for (m, a), (n, b) in combinations(enumerate(sets), 2):
        shared = len(a & b)
        similar = shared and shared / (len(a) + len(b) - shared) >= threshold
        if similar and n not in groups[m] and not (families and families[m] == families[n]):
            groups[m] |= groups[n]
            for member in groups[n]:
                groups[member] = groups[m]
    return sorted({tuple(sorted(group)) for group in groups if len(group) > 1})


def by_join(texts, threshold, families=None):
    return sorted(tuple(c.members) for c in similar_groups(WordSets(texts), threshold, families))


thresholds = st.sampled_from([0.05, 1 / 3, 0.5, 0.6, 2 / 3, 0.75, 0.8, 0.85, 0.9, 1])
texts = st.lists(st.sampled_from("abcdef"), max_size=9).map(" ".join)


@given(st.lists(st.tuples(texts, st.integers(0, 5)), max_size=40), thresholds, st.booleans())
def test_the_join_finds_what_brute_force_finds(rows, threshold, with_families):
    texts = [text for text, _ in rows]
    families = [family for _, family in rows] if with_families else None
    assert by_join(texts, threshold, families) == by_brute_force(texts, threshold, families)


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.85, 0.95])
@pytest.mark.parametrize(("length", "vocabulary"), [(8, 12), (30, 40), (60, 5000), (600, 300)])
def test_edited_copies_across_many_batches(monkeypatch, threshold, length, vocabulary):
    monkeypatch.setattr(word_sets, "_BATCH_WORDS", 700)
    monkeypatch.setattr(similarity_join, "_BATCH_PAIRS", 256)
    monkeypatch.setattr(similarity_join, "_BATCH_TOKENS", 1000)
    rng = random.Random(length)
    rows = [rng.choices(range(vocabulary), k=length) for _ in range(4)]
    for _ in range(80 if length > 100 else 300):
        row = list(rng.choice(rows))
        for _ in range(rng.randint(1, length // 8 + 1)):
            at = rng.randrange(len(row) + 1)
            row[at : at + rng.randint(0, 1)] = rng.choices(range(vocabulary), k=rng.randint(0, 1))
        rows.append(row)
    texts = [" ".join(map(str, row)) for row in rows]
    assert by_join(texts, threshold) == by_brute_force(texts, threshold)


def test_a_pair_exactly_at_the_threshold_counts():
    texts = ["a b c d e f g h i", "a b c d e f g h i j a"]
    (cluster,) = similar_groups(WordSets(texts), 0.85)
    assert cluster.similarity == 17 / 20
    assert not similar_groups(WordSets(texts), 0.850001)


def test_one_large_group_is_not_compared_pair_by_pair(monkeypatch):
    candidates, seen = similarity_join._candidates, []

    def counting(*arguments):
        for left, right in candidates(*arguments):
            seen.append(len(left))
            yield left, right

    monkeypatch.setattr(similarity_join, "_candidates", counting)
    template = " ".join(f"w{n}" for n in range(50))
    (cluster,) = similar_groups(WordSets(f"{template} {n}" for n in range(5000)), 0.85)
    assert len(cluster.members) == 5000
    assert sum(seen) < 20 * 5000


def test_real_questions(data):
    with (data / "utterances/banking77_test.csv").open(encoding="utf-8", newline="") as file:
        texts = [normalise(row["text"]) for row in csv.DictReader(file)][:1200]
    expected = by_brute_force(texts, 0.6)
    assert len(expected) > 20
    assert by_join(texts, 0.6) == expected
