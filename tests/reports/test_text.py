"""Users' and agents' text stays text, and every file stays within its readers' limits."""

from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from casewright.core.comparison import CaseChange, Comparison, Difference, RunLabel
from casewright.core.tolerance import Quarantine
from casewright.reports.html import html_page
from casewright.reports.junit import junit_xml
from casewright.reports.markdown import markdown
from casewright.reports.terminal import run_lines

junitparser = pytest.importorskip("junitparser")
cmarkgfm = pytest.importorskip("cmarkgfm")

PIECES = [
    *("<b>", "</script>", "</details>", "<!--", "]]>", "&amp;", '"', "'", "`", "``", "`" * 90),
    *("|", "\\", "\n", "\r\n", "\n\n# ", "*a*", "_", "~~", "![a](b)", "@someone", "#1", "\n/close"),
    *("www.example.test", "\x1b[31m", "\x00", "\uffff", "\u202e", "\n::error::", "{{ 1 }}"),
    *("[[ATTACHMENT|notes.txt]]", "Grüße 🙂", "a", " ", "1. ", "$x$"),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.prose, self.in_code = Counter(), "", False
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements[tag, *sorted(name for name, _ in attrs)] += 1
        self.in_code = tag == "code"

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_data(self, data):
        self.prose += "" if self.in_code else data

    def but_for_code(self):
        return self.elements - Counter({("code",): 10_000})


def on_github(text):
    unfiltered = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    return Page(cmarkgfm.github_flavored_markdown_to_html(text, unfiltered))


@pytest.fixture(scope="module")
def everywhere(trials, report_of):
    def report(text):
        text = f"{text}x"
        failed = trials(text, "F", text=text, tags=[text], domain=text, log=text)
        change = {"finding": "regressed", "old_trial": failed[0], "new_trial": failed[0]}
        figures = {"old": 1, "new": 0, "delta": -1, "interval": None, "cases": 1, "change": "worse"}
        comparison = Comparison(
            verdict="regressed",
            paired=1,
            clusters=1,
            new=RunLabel(),
            reasons=[text],
            notes=[text],
            old=RunLabel(name=text),
            cases=[CaseChange(case=text, reason=text, **change)],
            metrics=[Difference(metric=f"score.{text}", **figures)],
            by_tag={text: [Difference(metric="pass_rate", **figures)]},
        )
        held = trials("held", "F", quarantine=Quarantine(reason=text[-400:], until="2999-01-01"))
        run = {"model": text, "judge": text, "git_sha": text, "warnings": [text]}
        return report_of(failed, held, name=text, comparison=comparison, **run)

    return report


@given(texts)
@example("".join(PIECES))
def test_junit_parses_and_holds_no_directive(everywhere, text):
    written = junit_xml(everywhere(text))
    (suite,) = junitparser.JUnitXml.fromstring(written.encode())
    assert (len(list(suite)), suite.failures) == (2, 1)
    assert "[[ATTACHMENT|" not in written


def test_junit_keeps_names_and_text_readable(trials, report_of):
    report = report_of(trials("Grüße <&> \x1b[31m", "FF", text="]]> 🙂"))
    ((test,),) = junitparser.JUnitXml.fromstring(junit_xml(report).encode())
    assert (test.classname, test.name, test.time) == ("shop", r"Grüße <&> \x1b[31m", 0.5)
    assert test.result[0].message == "contains: got ]]> 🙂 (2 of 2 trials)"
    assert "agent  ]]> 🙂" in test.result[0].text


@given(texts)
@example("".join(PIECES))
def test_markdown_has_the_same_shape_whatever_the_text(everywhere, text):
    written = markdown(everywhere(text))
    page = on_github(written)
    assert page.but_for_code() == on_github(markdown(everywhere("a"))).but_for_code()
    assert not any(mark in page.prose for mark in ("@", "#", "$", "www."))
    assert not any(line.lstrip().startswith("/") for line in written.splitlines())


@settings(max_examples=15)
@given(texts)
@example("".join(PIECES))
def test_html_has_the_same_shape_whatever_the_text(everywhere, text):
    page, plain = (Page(html_page(everywhere(words))) for words in (text, "a"))
    assert page.but_for_code() == plain.but_for_code()


@given(texts)
def test_the_terminal_gets_no_escape_code_and_no_command(everywhere, text):
    printed = "\n".join(run_lines(everywhere(text)))
    assert "\x1b" not in printed
    assert not any(line.lstrip().startswith("::error") for line in printed.splitlines())


def test_large_runs_fit_and_say_what_was_left_out(trials, report_of):
    cases = [trials(f"c{n}", "F", text="🙂" * 3000) for n in range(600)]
    report = report_of(trials("fine", "."), *cases)
    text = markdown(report)
    assert 40_000 < len(text.encode()) <= 60_000
    shown = text.count("- ❌")
    assert f"No room for {600 - shown} more cases" in text and "600 of 601 cases failed" in text
    assert len(written := junit_xml(report).encode()) < 6_000_000
    assert junitparser.JUnitXml.fromstring(written).failures == 600
    page = html_page(report)
    assert len(page.encode()) < 10_000_000 and "leaves out the conversations of" in page
    assert page.count('<details class="case') == 601
