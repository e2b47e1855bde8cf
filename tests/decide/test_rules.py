from datetime import date, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.decide.rules import is_open, policy, ruled
from edge.errors import EarshotError
from edge.records import NOTABLE, THREATS
from edge.site import parse_site
from edge.site.alarm import ACTIONS, Rules
from edge.site.room import Zone
from tests.rigs.journal import event

HOURS = ["Mon-Fri 09:00-17:00", "Sat 22:00-03:00"]
LONDON = Rules(time_zone="Europe/London", opening_hours=HOURS, holidays=[date(2027, 1, 1)])


@pytest.mark.parametrize("closed", [False, True])
def test_by_default_threats_alarm_and_shouts_and_glass_notify(closed):
    chosen = policy(Rules(), panel_set=closed)
    assert (chosen.alarm, chosen.notify) == (THREATS, NOTABLE)


@pytest.mark.parametrize(
    ("utc", "expected"),
    [
        ("2027-01-04 08:59", False),
        ("2027-01-04 09:00", True),
        ("2027-01-04 17:00", False),
        ("2027-07-05 08:00", True),  # summer time
        ("2027-07-05 16:00", False),
        ("2027-01-01 12:00", False),  # a holiday
        ("2027-01-09 23:59", True),
        ("2027-01-10 02:59", True),  # Saturday's hours, on Sunday
        ("2027-01-09 02:00", False),
        ("2027-03-28 01:59", True),  # the night that is an hour short
        ("2027-03-28 02:00", False),
        ("2027-10-31 02:59", True),  # and the one that is an hour long
        ("2027-10-31 03:00", False),
    ],
)
def test_opening_hours_follow_the_wall_clock(utc, expected):
    assert is_open(LONDON, datetime.fromisoformat(f"{utc}+00:00")) is expected


def test_with_no_time_the_opening_rules_apply():
    rules = Rules(opening_hours=HOURS, open={"scream": "notify"}, closed={"glass": "alarm"})
    assert policy(rules).alarm == {"gunshot"}


@given(*[st.dictionaries(st.sampled_from(sorted(NOTABLE)), st.sampled_from(ACTIONS))] * 2)
def test_the_panel_never_turns_off_a_threat(by_day, by_night):
    rules = Rules(open=by_day, closed=by_night)
    unset, is_set = (policy(rules, panel_set=state).alarm for state in (False, True))
    assert unset & THREATS == is_set & THREATS >= policy(rules).alarm & THREATS


ZONES = [
    Zone(name="Crèche", corners_m=[(0, 0), (6, 6)], no_alarm_on=["scream"], alarm_on=["glass"]),
    Zone(name="Till", corners_m=[(0, 0), (2, 2)], alarm_on=["scream"]),
]


@pytest.mark.parametrize(
    ("label", "position_m", "error_m", "alarm"),
    [
        ("scream", (3, 3), 2.0, False),
        ("scream", (3, 3), 3.5, True),
        ("scream", None, None, True),
        ("scream", (1, 1), 0.5, True),
        ("gunshot", (3, 3), 0.5, True),
        ("glass", (3, 3), 9.0, True),
        ("glass", (9, 9), 0.5, False),
    ],
)
def test_a_zone_silences_only_what_is_surely_inside_it(label, position_m, error_m, alarm):
    heard = event(1, 0, label, threshold=0.5, position_m=position_m, position_error_m=error_m)
    assert ruled(heard, True, THREATS, ZONES).alarm is alarm


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("[rules]\nsensitivity = { gunshot = -3 }", "sensitivity.gunshot"),
        ("[rules]\nsensitivity = { gunshot = nan }", "sensitivity.gunshot"),
        ("[rules]\nsensitivity = { shots = 1 }", "sensitivity"),
        (
            '[[zone]]\nname = "a"\ncorners_m = [[0, 0], [1, 1]]\nno_alarm_on = ["Gunshot"]',
            "gunshot",
        ),
        ('[[zone]]\nname = "a"\ncorners_m = [[0, 0], [1, 1]]\nalarm_on = ["glass"]', "position_m"),
    ],
)
def test_tuning_that_is_unsafe_or_could_not_work_is_refused(text, key):
    with pytest.raises(EarshotError, match=key):
        parse_site(text, Path("site.toml"))
