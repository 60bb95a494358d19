import json
import re
import shlex
from contextlib import suppress
from datetime import date

import pytest

from jobfabric.config import DefinitionError, import_holidays

TODAY = date(2027, 1, 1)


@pytest.fixture
def imported(loadable):
    def imported(data, **options):
        result = loadable(import_holidays(data, name="Office Days", today=TODAY, **options))
        calendar = result.definitions.calendars["office-days"]
        assert calendar.type == "exclude"
        days = " ".join(f"{day:%m-%d}" for day in calendar.dates if day.year == 2027)
        return days, calendar.valid_until, result.notes

    return imported


@pytest.mark.parametrize(
    "data",
    [
        "2027-03-04\n2027-12-24",
        "2027-03-04 Fair\n2027-12-24 Christmas Eve",
        '\ufeffList of 14/12/2026;;\r\n;;\r\nName;Fecha;\r\nFeria;4/3/2027 ;\r\n\r\n"A;\r\nb";24/12/2027;\r\n',
        "Name\tDate\nFair\t3/4/27\nEve\t12/24/27",
        "Tag|Datum\nMesse|04.03.2027\nFête|24.12.2027".encode("cp1252"),
        'Date,Name\n"Thursday, March 4th, 2027",Fair\n24-Dec-27,Eve',
        "Datum;Name\nDo, 4. März 2027;Messe\n24 de diciembre de 2027;x",
        "Fecha\n4º de marzo de 2027\nmar 24 dic 2027",
        "Time,x\n10:30:15,2027-03-04\n11:30:15,2027-12-24",
        "id,day\n1,20270304\n2,2027-12-24T00:00:00Z",
        "Revised,2026-12-14\nName,Date\nFair,2027-03-04\nEve,2027-12-24",
        "Created,Date\n2026-01-01,2027-03-04\nCreated,Date\n2026-01-01,2027-12-24",
    ],
)
def test_spellings_of_one_list_agree(imported, data):
    assert imported(data)[:2] == ("03-04 12-24", date(2027, 12, 24))


def test_an_open_order_needs_the_option(imported):
    text = "Date\n01/01/2027\n03/04/2027"
    with pytest.raises(DefinitionError, match=r"line 3: '03/04/2027' .* --day-first or --month-first"):
        imported(text)
    assert imported(text, day_first=True)[0] == "01-01 04-03"
    assert imported(text, day_first=False)[0] == "01-01 03-04"
    assert imported("01/01/2027\n05/05/2027")[0] == "01-01 05-05"


@pytest.mark.parametrize(
    ("text", "day_first", "words"),
    [
        ("25/03/2027\n03/26/2027", None, "line 2: .* all one way"),
        ("25/03/2027", False, "does not fit --month-first"),
        ('2027-01-01,"open\n2027-01-06,x\n', None, "line 1: .*close its quote"),
        ("List of 14/12/2026;;\nName;Date", None, "no holiday was found"),
        ("Date\n46388", None, "formatted as dates"),
        ("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\nEND:VEVENT\n", None, "END:VCALENDAR"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(imported, text, day_first, words):
    with pytest.raises(DefinitionError, match=words):
        imported(text, day_first=day_first)


def test_rows_with_no_date_are_noted(imported):
    days, _, notes = imported("Name,Date\na,2027-01-01\nb,2027-02-30\nc,to be fixed\nd,\ne,2027-05-01")
    assert (days, [note.line for note in notes]) == ("01-01 05-01", [3, 4, 5])


@pytest.mark.parametrize("cell", ["24-26 Dec", "December 24-26", "Dec 24 - Jan 2", "24 Dec - 2 Jan"])
def test_a_range_with_no_year_is_not_taken_for_a_date(cell):
    result = import_holidays(f"2027-01-01\n{cell}", name="h")
    assert (result.definitions.calendars["h"].dates, [note.line for note in result.notes]) == ([date(2027, 1, 1)], [2])


def test_a_first_row_that_cannot_be_read_is_not_passed_over_as_a_header(imported):
    assert [note.line for note in imported("24-26 Dec,Christmas\n2027-01-01,New Year")[2]] == [1]


def test_an_end_that_may_be_the_day_after_is_noted(imported):
    [note] = imported("Start,End\n2027-01-01,2027-01-02\n2027-12-24,2027-12-27")[2]
    assert "the day after" in note.message


def test_end_and_observed_columns_count(imported):
    assert imported("From,To\n2027-08-02,2027-08-04\n2027-09-01,")[0] == "08-02 08-03 08-04 09-01"
    assert imported("Date,Observed\n2027-07-04,2027-07-05")[0] == "07-04 07-05"
    assert "column 2 are not imported" in str(imported("2027-07-04,2027-07-05")[2][0])


def ics(*events):
    body = "".join(f"BEGIN:VEVENT\n{event.replace(' ', chr(10))}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\n{body}END:VCALENDAR\n"


EVENTS = ics(
    "UID:a DTSTART;VALUE=DATE:20200525 RRULE:FREQ=YEARLY;BYMONTH=5;BYDAY=-1MO",
    "UID:b DTSTART;VALUE=DATE:20200704 RRULE:FREQ=YEARLY EXDATE;VALUE=DATE:20270704",
    "UID:c DTSTART;VALUE=DATE:20200301 RRULE:FREQ=YEARLY",
    "UID:c DTSTART;VALUE=DATE:20270302 RECURRENCE-ID;VALUE=DATE:20270301",
    "UID:d DTSTART;VALUE=DATE:20200202 RRULE:FREQ=YEARLY;UNTIL=20261231",
    "UID:e DTSTART;VALUE=DATE:20270820 STATUS:CANCELLED",
    "UID:f DTSTART;VALUE=DATE:20271224 DTEND;VALUE=DATE:20271227",
)


@pytest.mark.parametrize("data", [EVENTS, "\ufeff" + EVENTS.replace("\n", " \r\n")], ids=["plain", "windows"])
def test_recurrence_exceptions_and_several_days(imported, data):
    assert imported(data)[:2] == ("03-02 05-31 12-24 12-25 12-26", date(2037, 12, 31))


def test_single_events_that_end_before_the_rules_are_noted(imported):
    assert "end on 2027-12-26" in imported(EVENTS)[2][0].message


def test_a_cancelled_rule_does_not_prolong_the_list(imported):
    text = ics("DTSTART;VALUE=DATE:20270101", "DTSTART;VALUE=DATE:20270305 RRULE:FREQ=YEARLY STATUS:CANCELLED")
    assert imported(text)[:2] == ("01-01", date(2027, 1, 1))


@pytest.mark.parametrize(
    "times", ["DTSTART:20261231T110000Z DURATION:P1D", "DTSTART:20270101T100000Z DURATION:P1D"], ids=["nz", "hawaii"]
)
def test_a_whole_day_in_utc_is_the_local_day(imported, times):
    assert imported(ics(times))[0] == "01-01"


@pytest.mark.parametrize(
    ("ending", "days"),
    [
        ("UNTIL=20270605T220000Z", "06-04 06-05 06-06"),  # midnight in Berlin
        ("UNTIL=20270606T070000Z", "06-04 06-05 06-06"),  # and in Seattle
        ("UNTIL=20270605T235959Z", "06-04 06-05"),
        ("UNTIL=20270606T035959Z", "06-04 06-05"),  # the end of a day in New York
        ("COUNT=3\nEXDATE:20270604T220000Z", "06-04 06-06"),
        ("COUNT=2\nEND:VEVENT\nBEGIN:VEVENT\nUID:1\nRECURRENCE-ID:20270604T220000Z\nDTSTART:20270609", "06-04 06-09"),
    ],
)
def test_a_series_of_whole_days_may_name_one_in_utc(imported, ending, days):
    event = f"BEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20270604\nRRULE:FREQ=DAILY;{ending}\nEND:VEVENT"
    assert imported(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR")[0] == days


def test_a_line_may_be_folded_within_a_letter():
    event = b"BEGIN:VEVENT\r\nDTSTART:20270604\r\nSUMMARY:F\xc3\r\n \xaate\r\nEND:VEVENT"
    result = import_holidays(b"BEGIN:VCALENDAR\r\n%s\r\nEND:VCALENDAR" % event, name="c")
    assert list(result.definitions.calendars["c"].names) == ["2027-06-04 Fête"]


def test_a_zone_that_names_a_folder_is_ignored_or_refused(imported):
    with suppress(DefinitionError):  # which of the two depends on icalendar's version
        assert imported(ics("DTSTART;TZID=Europe:20270101T000000"))[0] == "01-01"


def test_whole_days_written_as_times_and_events_that_share_an_id(imported):
    text = ics(
        "UID:a DTSTART:20270101T000000 DTEND:20270101T235900",
        "UID:a DTSTART:20270430T220000Z DTEND:20270501T220000Z",
        "DTSTART;TZID=Asia/Tokyo:20270601T000000 DURATION:P2D",
    )
    assert imported(text) == ("01-01 05-01 06-01 06-02", date(2027, 6, 2), [])


@pytest.mark.parametrize(
    "bad",
    [
        "DTSTART:20270601T100000 DTEND:20270601T110000",
        "DTSTART;VALUE=DATE:20270231",
        "SUMMARY:undated",
        "DTSTART;VALUE=DATE:20270305 DTEND;VALUE=DATE:20270301",
        "UID:a DTSTART;VALUE=DATE:20270301 RRULE:FREQ=YEARLY;COUNT=2 END:VEVENT "
        "BEGIN:VEVENT UID:a RECURRENCE-ID;VALUE=DATE:20280301 DTSTART:20280301T100000 DURATION:PT1H",
        "DTSTART:20270601T000000 RRULE:FREQ=SECONDLY",
        "DTSTART;VALUE=DATE:20270601 RRULE:FREQ=DAILY;INTERVAL=0",
        "DTSTART;VALUE=DATE:20270601 RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30",
        "DTSTART;VALUE=DATE:20270601 RRULE:nonsense",
    ],
)
def test_an_event_that_is_no_holiday_is_noted_and_the_rest_imported(imported, bad):
    days, _, notes = imported(ics("DTSTART;VALUE=DATE:20270101", bad))
    assert (days, [note.line for note in notes]) == ("01-01", [5, 10] if "VEVENT" in bad else [5])


def feed(*events):
    """Each event is a day of 2027 as MMDD, and its further lines."""
    body = "".join(f"BEGIN:VEVENT\nDTSTART;VALUE=DATE:2027{day}\n{more}\nEND:VEVENT\n" for day, more in events)
    return f"BEGIN:VCALENDAR\n{body}END:VCALENDAR\n"


def table(header, *rows):
    """The rows are the days from 1 March on."""
    return "\n".join([f"Date,{header}", *(f"2027-03-{day:02},{row}" for day, row in enumerate(rows, 1))])


def lines(notes):
    return [note.line for note in notes]


@pytest.mark.parametrize(
    "text",
    [
        table("Name,is_holiday", "Fair,YES", ",no", "Eve,yes"),
        table("Closed?", "x", "", "x"),
        table("Feiertag", "ja", "nein", "ja"),
        table("working_day,Weekday", "0,Mon", "1,Tue", "0,Wed"),
        table("is_weekend,is_business_day,is_holiday", "0,0,1", "1,0,0", "0,0,1"),
        table("Name,Type", "Fair,Public holiday", "Pancakes,Observance", "Eve,Bank Holiday"),
        table("Name,Category", "Fair,Federal", "Pancakes,Christian", "Eve,Federal"),
        table("Name,Type", "Fair,", "Pancakes,Observance", "Eve,"),
        table("Market holiday,Hours", "Fair,Closed", "Short,09:30-13:00", "Eve,Closed"),
        table("Name,Office", "Fair,Closed", "Short,Open", "Eve,Closed"),
        table("Name,Early close", "Fair,", "Short,13:00", "Eve,"),
        table("Name,Half day", "Fair,no", "Short,yes", "Eve,no"),
        table("Name,Remarks", "Fair,the next working day is off too", "Short,Market closes early", "Eve,"),
        table("Name", "Non-working day", "Substitute working day", "Eve (observed)"),
        table("Name", "春节", "春节补班", "国庆节"),
    ],
)
def test_what_is_plainly_marked_is_taken_and_the_rest_reported(imported, text):
    days, _, notes = imported(text)
    assert (days, lines(notes)) == ("03-01 03-03", [3])
    assert imported(text, take_all=True)[0] == "03-01 03-02 03-03"


def test_in_a_list_of_every_day_the_names_mark_the_holidays(imported):
    days, _, notes = imported(table("Name", "Fair", *[""] * 8, "Eve"))
    assert (days, lines(notes)) == ("03-01 03-10", list(range(3, 11)))


DIVISIONS = {
    division: {"division": division, "events": [{"title": "Fair", "date": day, "bunting": True} for day in days]}
    for division, days in {"isles": ["2027-03-01", "2027-03-03"], "hills": ["2027-03-02", "2027-03-03"]}.items()
}


@pytest.mark.parametrize(
    "text",
    [
        table("Name,Canton", "Fair,isles", "Race,hills", "Eve,All"),
        table("Name,Applies to", "Fair,isles", "Race,hills", 'Eve,"hills, isles"'),
        table("Name,Type", "Fair,isles", "Race,hills", "Eve,isles"),
        table("Name,Paid", "Fair,yes", "Race,no", "Eve,yes"),
        table("holiday_isles,holiday_hills", "1,0", "0,1", "1,1"),
        "2027-03-01,Fair,isles\n2027-03-02,Race,hills\n2027-03-03,Eve,isles\n2027-03-03,Eve,hills",
        json.dumps(DIVISIONS),
        feed(
            ("0301", "DESCRIPTION:Public holiday in The Isles\\, Coast"),
            ("0302", "DESCRIPTION:Public holiday in Hills"),
            ("0303", "DESCRIPTION:Public holiday"),
        ),
        feed(("0301", "LOCATION:Isles"), ("0302", "LOCATION:Hills"), ("0303", "SUMMARY:Eve")),
    ],
)
def test_an_unclear_mix_is_refused_with_an_option_that_works(imported, text):
    with pytest.raises(DefinitionError, match=r"line \d+: the list mixes") as refused:
        imported(text)
    [choice] = shlex.split(re.search("--only (.*), which", str(refused.value))[1])
    days, _, notes = imported(text, only=[choice.upper()])
    assert days == "03-01 03-03"
    assert notes


def test_choices_add_up_within_a_column_and_narrow_across_columns(imported):
    text = table("Name,State,Type", "a,N,Public", "b,S,Local", "c,W,Local", "d,N,Local", "e,N,Early close")
    with pytest.raises(DefinitionError, match=r"State is 'S' \(1\), 'W' \(1\), 'N' \(1\)"):
        imported(text, only=["type=local"])
    assert imported(text, only=["type=local", "state=n", "state=s"])[0] == "03-02 03-04"
    assert imported(text, only=["type=early close"])[0] == "03-05"
    for choice, words in ("state=east", "has 'N'"), ("land=n", "has 'State', 'Type'"), ("n", "HEADING=VALUE"):
        with pytest.raises(DefinitionError, match=words):
            imported(text, only=[choice])


@pytest.mark.parametrize(
    ("holiday", "other"),
    [
        ("DESCRIPTION:Public holiday", "DESCRIPTION:Observance\\nTo hide these\\, see Google Calendar > Holidays"),
        ("DESCRIPTION:Helgdag", "DESCRIPTION:Högtid\\nDölj dem i Google Kalender > Helgdagar"),
        (
            "CATEGORIES:Holidays\nDESCRIPTION:National holiday -  Shops close.",
            "CATEGORIES:Holidays\nDESCRIPTION:Christian -  Not a public holiday.",
        ),
        ("CATEGORIES:Holiday,Work", "CATEGORIES:Birthday"),
        ("SUMMARY:Fair", "SUMMARY:Daylight Saving Time starts"),
    ],
    ids=["google", "google in swedish", "thunderbird", "categories", "name"],
)
def test_a_feed_s_other_days_are_reported(imported, holiday, other):
    days, _, notes = imported(feed(("0301", holiday), ("0302", other), ("0303", holiday)))
    assert (days, len(notes)) == ("03-01 03-03", 1)


@pytest.mark.parametrize(
    "event",
    [
        "DTSTART;VALUE=DATE:20270301\nRRULE:\nEXDATE;VALUE=DATE:\nDTEND:",
        "DTSTART;VALUE=DATE:20270301\nDTEND:20270301T060000Z",
        "DTSTART;VALUE=DATE:20270301\nDTEND:20270301T235959",
        "DTSTART:20270301T000000\nDTEND;VALUE=DATE:20270302",
        "DTSTART;VALUE=DATE:2027-03-01\nDTEND;VALUE=DATE:2027-03-01",
        "DTSTART;VALUE=DATE:20270301T000000Z",
        "DTSTART;VALUE=DATE-TIME:20270301\nDTSTAMP:yesterday",
        "DTSTART;VALUE=DATE:20260302\nRRULE:FREQ=YEARLY; BYMONTH=3;BYDAY=1MO;COUNT=2;",
        "DESCRIPTION:one\nand two, with no fold\n\nDTSTART;VALUE=DATE:2027 \n 0301",
    ],
)
def test_small_violations_of_the_rfc_are_read(imported, event):
    assert imported(f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR")[::2] == ("03-01", [])


@pytest.mark.parametrize(
    ("header", "midnight", "afternoon", "yes", "no"),
    [
        ("Subject,Start Date,Start Time,End Date,End Time,All day event", "12:00:00 AM", "2:00:00 PM", "True", "False"),
        ("Betreff,Beginnt am,Beginnt um,Endet am,Endet um,Ganztägiges Ereignis", "00:00:00", "14:00", "Ein", "Aus"),
    ],
)
def test_outlook_s_days_end_at_midnight(imported, header, midnight, afternoon, yes, no):
    days, _, notes = imported(
        f"{header},Reminder on/off,Private\n"
        f"Fair,2027-03-01,{midnight},2027-03-03,{midnight},{yes},True,False\n"
        f"Talk,2027-04-01,{midnight},2027-04-01,{afternoon},{no},False,True\n"
        f"Move,2027-05-03,{afternoon},2027-05-06,{midnight},{no},False,False"
    )
    assert (days, lines(notes)) == ("03-01 03-02 05-04 05-05", [3, 4])


def test_a_spreadsheet_s_midnight_leaves_the_last_day_in(imported):
    assert imported("From,To\n2027-03-01 00:00:00,2027-03-03 00:00:00")[0] == "03-01 03-02 03-03"


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("to be fixed,Fair\n2027-03-01,Eve", [1]),
        ("Date,Name,Days\n2027-03-01,Fair,3", [2]),
        ("Date TBD,Fair\n2027-03-01,Eve", [1]),
        ("Date,Name,Closed\nsoon,Fair,yes\nlater,Race,yes\n2027-03-01,Eve,yes\n2027-03-02,,no", [2, 3, 5]),
        ('[\n{"date": "2027-03-01", "name": "{"},\n{"date": "soon"},\n{"title": "x"}\n]', [3, 4]),
        (feed(("0301", "UID:a\nSEQUENCE:2"), ("0302", "UID:a\nSEQUENCE:1")), [7]),
        (ics("DTSTART;VALUE=DATE:20270301", "DTSTART;VALUE=DATE:19900301 RRULE:FREQ=YEARLY;COUNT=2"), [5]),
    ],
)
def test_nothing_is_left_out_without_its_line(imported, text, reported):
    days, _, notes = imported(text)
    assert (days, lines(notes)) == ("03-01", reported)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": {"events": [\n{"date": }]}}', "line 2: not valid JSON"),
        ('{"events": []}', "no holiday was found"),
        ("[" * 100_000, "nests too deep"),
        (table("is_holiday", "no", "no"), "(?s)no holiday was found.*line 3: "),
    ],
    ids=["broken", "empty", "deep", "no holiday"],
)
def test_a_file_with_nothing_to_import_is_refused(imported, text, words):
    with pytest.raises(DefinitionError, match=words):
        imported(text)


@pytest.mark.parametrize(
    "text",
    [
        'Day,Date,Occasion,Notes\nMon,2027-03-01,"3 Kings, Fair",a\nTue,soon,b,c',
        feed(("0301", "SUMMARY:3 \n Kings\\, Fair"), ("0302", "STATUS:CANCELLED")),
        json.dumps({"division": "a", "events": [{"title": "3 Kings,\x1b Fair", "date": "2027-03-01"}, {}]}),
    ],
)
def test_a_holiday_keeps_its_name_and_the_summary_counts(loadable, text):
    result = loadable(import_holidays(text, name="h"))
    why = result.definitions.calendar("h").why_closed(date(2027, 3, 1))
    assert why == "calendar 'h' excludes it by dates (3 Kings, Fair)"
    assert re.fullmatch(r"Imported 1 (row|event) as 1 closed day, and left out 1 \(1 note\)\.", result.summary)
