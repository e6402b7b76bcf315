"""What only a browser shows: polling, choosing across pages, and downloads."""

from casewright import load_suite


def test_progress_goes_on_after_a_failed_poll_and_the_run_can_be_saved(tab):
    polls = []

    def fail_the_first(route):
        polls.append(route.request.resource_type)
        is_first = polls[-1] == "fetch" and polls.count("fetch") == 1
        route.abort() if is_first else route.continue_()

    tab.page.route("**/job?*", fail_the_first)
    tab.open("suite")
    tab.click("Run suite")
    tab.sees("2 cases passed")
    assert polls.count("fetch") > 1
    with tab.page.expect_download() as download:
        tab.click("Save as a report")
    assert download.value.suggested_filename == "support-1.html"


def test_all_but_one_stays_all_but_one_across_pages(tab, write):
    tab.open("bring")
    tab.upload(write("rows.csv", "input,contains\n" + "".join(f"Q{n},a\n" for n in range(40))))
    tab.field("All 40").check()
    tab.field("Choose Q3").uncheck()
    tab.sees("39 chosen")
    tab.go("Next")
    tab.field("Choose Q30").uncheck()
    tab.sees("38 chosen")
    tab.click("Save as cases…")
    tab.go("Mask and save")
    added = {case.input for case in load_suite("support.yaml").cases[2:]}
    assert added == {f"Q{n}" for n in range(40)} - {"Q3", "Q30"}
