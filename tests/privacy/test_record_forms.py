import re

import pytest

from casewright import Case, Suite
from casewright.privacy import PIIMasker, scan_suite


@pytest.mark.parametrize(
    ("value", "personal"),
    [
        ("Customer(name='Xolani Dlamini', dob=datetime.date(1990, 4, 5))", "Xolani|Dlamini|4, 5"),
        ("[Row(born=date(1990, 4, 5), dob=None, name='Xolani Dlamini')]", "Xolani|4, 5"),
        ("{'customer': {'name': 'Xolani Dlamini'}}", "Xolani"),
        ("{'dob': datetime.date(1985, 3, 2)}", "3, 2\\)"),
        ("User(birth_date=datetime.datetime(1985, 3, 2, 0, 0), cell='4155552671')", "3, 2,|2671"),
        ("SMITH, JOHN", "SMITH|JOHN"),
        ("Holder: BROWN, JOHN PETER", "BROWN|JOHN|PETER"),
        ("Smith, John", "Smith|John"),
        ("SMITH/JOHN MR", "SMITH|JOHN"),
        ("1.QUUX/ZED ZOLA MRS", "QUUX|ZED|ZOLA"),
        ("JohnSmith_CV.pdf", "John|Smith"),
        ("/uploads/MariaLopez.pdf", "Maria|Lopez"),
        ({"fname": "Zed", "lname": "Quux", "cell": "4155552671"}, "Zed|Quux|2671"),
        ({"custFName": "Zed", "cell_no": 4155552671}, "Zed|2671"),
        ({"columns": ["fname", "cell"], "rows": [["Zed", "4155552671"]]}, "Zed|2671"),
    ],
)
@pytest.mark.parametrize("strategy", ["redact", "lookalike"])
def test_personal_values_in_records_are_found_and_masked(value, personal, strategy):
    case, found = PIIMasker(strategy, salt="key").mask_case(Case(id="a", input=value))
    assert found
    assert not re.search(personal, str(case.input))
    assert scan_suite(Suite(name="s", cases=[case])) == []


@pytest.mark.parametrize(
    "value",
    [
        "Product(name='Desk Lamp', added=datetime.date(1990, 4, 5))",
        "Order(customer=Customer(id=7), item=Item(name='Desk Lamp'))",
        "LONDON/SOFIA, JFK/MIA, EUR/USD, BLACK/ROSE",
        "RICHMOND, VIRGINIA",
        "SELECT PRICE, MAX(TOTAL) FROM T",
        "SalesReport_Q3.pdf",
        {"fname": "Report.csv", "cell": "B12", "cells": [1234567]},
    ],
)
def test_things_in_the_same_forms_stay(value):
    assert PIIMasker().mask_value(value) == value
