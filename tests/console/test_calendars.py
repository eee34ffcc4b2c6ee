"""A calendar's page, and edits of one calendar by two people."""

import pytest

from tests.support.service import on_sqlite

pytestmark = on_sqlite

OFFICE = "/v1/calendars/office"


@pytest.fixture
def form(dagcue, console):
    dagcue.send("PUT", OFFICE, {"holidays": ["2027-06-01", "2027-06-02"]}).ok()
    return console.get("/calendar-form", name="office")


def test_two_edits_of_the_dates_are_merged(dagcue, form):
    dagcue.send("PUT", OFFICE, {"holidays": ["2027-06-01", "2027-06-02", "2027-07-01"]}).ok()
    told = form.press("Save", {"holidays": "2027-06-01\n2027-08-02"})
    assert "while you were editing are kept" in told.text
    assert dagcue.get(OFFICE)["holidays"] == ["2027-06-01", "2027-07-01", "2027-08-02"]


def test_two_edits_of_one_field_conflict_and_the_rest_is_merged(dagcue, form):
    dagcue.send("PUT", OFFICE, {"country": "DE", "holidays": ["2027-06-01"]}).ok()
    told = form.press("Save", {"country": "FR"})
    assert (told.status, dagcue.get(OFFICE)["country"]) == (409, "DE")
    assert "<del>country: DE</del>" in told.html
    told.press("Save")
    assert (dagcue.get(OFFICE)["country"], dagcue.get(OFFICE)["holidays"]) == ("FR", ["2027-06-01"])


def test_an_edit_outlives_the_deletion_of_its_calendar(dagcue, form):
    dagcue.send("DELETE", OFFICE).ok()
    told = form.press("Save", {"holidays": "2027-08-02"})
    assert (told.status, dagcue.send("GET", OFFICE).status) == (409, 404)
    told.press("Save")
    assert dagcue.get(OFFICE)["holidays"] == ["2027-08-02"]


def test_a_calendar_is_not_renamed_and_a_copy_says_that_no_rule_follows_it(dagcue, form):
    assert "readonly" in form.all("input", name="name")[0]
    assert "cannot be renamed" in form.press("Save", {"name": "desk"}).error("name")
    assert dagcue.send("GET", "/v1/calendars/desk").status == 404
    told = form.follow(href="/calendar-form?like=office").press("Save", {"name": "desk"})
    assert "Created desk. No rule follows it" in told.text
    assert dagcue.get("/v1/calendars/desk")["holidays"] == ["2027-06-01", "2027-06-02"]


def test_the_weekend_is_the_countrys_own(console):
    page = console.get("/calendars/SA", year=2027)
    for title in ("2027-01-08 off", "2027-01-09 off", "2027-01-10 ", "2027-09-23 holiday"):
        assert page.all("span", title=title), title


def test_today_shades_the_days_off_of_each_rules_own_calendar(dagcue, console):
    dagcue.save("always")
    dagcue.save("riyadh", schedule={"cron": "0 6 * * *", "calendar": "SA"})
    cells = [each["class"] for each in console.get("/").all("td") if "slot" in each["class"]]
    days = [*range(16, 29), 1] * 2
    # 19 and 26 February are Fridays, and the 22nd is Founding Day.
    assert [day for day, cell in zip(days, cells, strict=True) if "day-off" in cell] == [19, 20, 22, 26, 27]


def test_an_old_error_page_does_not_quietly_bring_back_a_removed_date(dagcue, form):
    refused = form.press("Save", {"holidays": "2027-06-01\n2027-06-02\n2027-08-02\nsoon"})
    mended = {"holidays": "2027-06-01\n2027-06-02\n2027-08-02"}
    refused.press("Save", mended)
    dagcue.send("PUT", OFFICE, {"holidays": ["2027-06-01", "2027-06-02"]}).ok()
    told = refused.press("Save", mended)
    assert "Someone else also changed 2027-08-02" in told.text
    assert dagcue.get(OFFICE)["holidays"] == ["2027-06-01", "2027-06-02"]
    told.press("Save")
    assert "2027-08-02" in dagcue.get(OFFICE)["holidays"]


def test_a_date_that_was_saved_from_an_error_page_can_be_removed_from_it(dagcue, form):
    refused = form.press("Save", {"holidays": "2027-06-01\n2027-08-02\nsoon"})
    refused.press("Save", {"holidays": "2027-06-01\n2027-08-02"})
    refused.press("Save", {"holidays": "2027-06-01"})
    assert dagcue.get(OFFICE)["holidays"] == ["2027-06-01"]


def test_periods_are_typed_or_pasted_and_outlive_an_edit_of_the_dates(dagcue, console, form):
    assert "Line 2" in form.press("Save", {"periods": "P1, 2027-01-31\nP2 01/03/2027"}).error("periods")
    dagcue.send("PUT", OFFICE, {"holidays": ["2027-07-01"]}).ok()
    typed = "FY27 P1\t31 Jan 2027\r\n\r\nPeriod 2, Feb 28, 2027\r\n3;2027/03/28\r\n2027-05-02"
    assert "Period 2 2027-02-28 2027-03-27 28" in form.press("Save", {"periods": typed}).text
    console.get("/calendar-form", name="office").press("Save", {"holidays": "2027-08-02"})
    assert [tuple(each.values()) for each in dagcue.get(OFFICE)["periods"]] == [
        ("FY27 P1", "2027-01-31"),
        ("Period 2", "2027-02-28"),
        ("3", "2027-03-28"),
        (None, "2027-05-02"),
    ]
    dagcue.save(schedule={"cron": "0 6 * * *", "calendar": "office"}, partition={"grain": "period"})
    decision = dagcue.open("fy27 p1")
    for page in ("/", "/rules", "/rules/r", "/graph", "/report", f"/decisions/{decision['id']}"):
        assert console.get(page).status == 200
