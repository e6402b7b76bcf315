from casewright.judges.local.terms import normalize_spelling


def test_a_long_blank_to_fill_in_is_read_once():
    form = "name" + "_" * 500_000 + "date"
    assert normalize_spelling(f"__Sign__ {form}") == f"sign {form}"
