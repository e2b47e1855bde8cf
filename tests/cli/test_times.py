from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.cli.times import parse_duration_s, parse_time
from edge.errors import EarshotError
from tests.rigs.journal import NOON

LONDON = ZoneInfo("Europe/London")


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2027-07-01 14:30", "2027-07-01 13:30"),
        ("2027-01-01T14:30:05,25", "2027-01-01 14:30:05.250"),
        (" 2027/7/1  2:30 PM ", "2027-07-01 13:30"),
        ("2027-07-01 12:05am", "2027-06-30 23:05"),
        ("2027-07-01T14:30Z", "2027-07-01 14:30"),
        ("2027-07-01 14:30 -0330", "2027-07-01 18:00"),
        ("2027-10-31 01:30+01:00", "2027-10-31 00:30"),
        ("9:15", "2027-07-05 08:15"),
        ("Yesterday", "2027-07-03 23:00"),
        ("yesterday 17:00", "2027-07-04 16:00"),
        ("1h30m ago", "2027-07-05 10:30"),
    ],
)
def test_times_are_read_in_the_sites_zone(typed, utc):
    assert parse_time(typed, LONDON, NOON) == datetime.fromisoformat(f"{utc}+00:00")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("01/02/2027", "year first"),
        ("1430", "year first"),
        ("0001-01-02", "year first"),
        ("", "year first"),
        ("2027-02-30", "out of range"),
        ("9999999999d", "over a century"),
        ("2027-03-28 01:30", "clocks went forward"),
        ("2027-10-31 01:30", r"01:30:00\+01:00' or '2027-10-31 01:30:00\+00:00"),
    ],
)
def test_doubtful_times_are_refused_with_advice(typed, advice):
    with pytest.raises(EarshotError, match=advice):
        parse_time(typed, LONDON, NOON)


def test_the_day_that_the_clocks_go_back_has_25_hours():
    start, end = (parse_time("2027-10-31", LONDON, NOON, closing=c) for c in (False, True))
    assert (end - start).total_seconds() == 25 * 3600


@given(st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(timezone.utc)))
def test_any_time_that_is_printed_can_be_typed_back(moment):
    assert parse_time(str(moment.astimezone(LONDON)), LONDON, NOON) == moment


def test_a_length_needs_its_unit():
    assert [parse_duration_s(text) for text in ("8h", "90 Minutes", "1.5d")] == [
        28800,
        5400,
        129600,
    ]
    with pytest.raises(EarshotError, match="like 8h"):
        parse_duration_s("8")
