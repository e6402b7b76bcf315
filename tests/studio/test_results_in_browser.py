"""What only a browser shows: polling, choosing across pages, downloads and old pages."""

from pathlib import Path

from casewright import RunStore, load_suite, run_suite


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


def test_old_pages_act_on_what_they_showed_and_a_result_can_be_accepted(tab, shop):
    run_suite(shop), run_suite(shop)
    tab.open("run", "run=1")
    tab.go("Set as baseline")
    RunStore().set_baseline(2)
    tab.click("Stop using as baseline")
    tab.sees("Nothing was saved")
    assert RunStore().baselines()[0].run.id == 2

    tab.open("audit")
    tab.go("Measure strength")
    tab.click("Add the suggested checks…")
    agent = Path("support_agent.py")
    agent.write_text(agent.read_text().replace("return read_policy(topic)", "return 'A week.'"))
    assert not run_suite(shop)
    tab.go("Add them")
    assert "read_policy" in str(load_suite(shop).case("refund").expect)
    tab.go("Undo")

    tab.open("result", "run=3&id=refund")
    tab.go("Expect this answer from now on")
    tab.sees("“Mentions” would fail on this answer")
    assert run_suite(shop)


def test_a_clash_is_settled_and_a_reverted_draft_is_a_new_version(tab, shop, write):
    def approve(number):
        tab.open("versions")
        tab.go("Approve as lead")
        tab.sees(f"Approved as version {number}")

    approve(1)
    before = shop.read_text()
    tab.open("bring")
    tab.upload(write("rows.csv", "id,input,contains,max_steps\nrefund,When?,days,\nb,Bad,x,many\n"))
    tab.sees("1 row cannot be read")
    tab.field("Choose When?").check()
    tab.click("Save as cases…")
    tab.go("Mask and save")
    tab.field("Replace the suite's").check()
    tab.go("Mask and save")
    assert load_suite(shop).case("refund").input == "When?"
    approve(2)
    shop.write_text(before)
    approve(3)
    tab.menu("More for this suite", "Rename…")
    tab.field("Name").fill("Rückgabe")
    tab.go("Rename")
    approve(4)
