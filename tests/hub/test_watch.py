from datetime import timedelta

import msgspec
import pytest

from edge.hub.watch import BoxWatch
from tests.rigs.building import building, heard
from tests.rigs.listener import MONDAY_NOON


class WatchedBox:
    """A box whose clock is `ahead_s` fast, and the hub's watch on it."""

    def __init__(self, ahead_s=0.0):
        self.ahead_s, self.watch = ahead_s, BoxWatch(building().boxes[0], MONDAY_NOON.timestamp())

    def time(self, at_s):
        return MONDAY_NOON + timedelta(seconds=at_s + self.ahead_s)

    def health(self, at_s, **fields):
        return "health", msgspec.json.encode({"time": self.time(at_s), "run": "a"} | fields)

    def shot(self, at_s, **fields):
        fields = {"name": f"a-{at_s}", "time": self.time(at_s)} | fields
        return "event", msgspec.json.encode(heard("south", 500, (10, 5, 1), **fields))

    def send(self, message, now_s, retained=False):
        return self.watch.receive(*message, now_s, retained=retained)


@pytest.mark.parametrize("ahead_s", [0, 1.5, -3600, 400 * 86_400])
def test_an_event_is_dated_on_the_hubs_clock_whatever_the_boxs_says(ahead_s):
    box = WatchedBox(ahead_s)
    box.send(box.health(10), 10)
    box.send(box.health(20), 23)  # a delayed heartbeat does not move the clock
    [(event, doubt_s)] = box.send(box.shot(25), 25.18)
    assert (event.start_s, doubt_s) == pytest.approx((25, 0.02), abs=1e-3)


@pytest.mark.parametrize("step_s", [-1.5, 1.5])
def test_a_step_that_no_heartbeat_has_shown_yet_is_inside_the_doubt(step_s):
    box = WatchedBox()
    box.send(box.health(10), 10)
    box.ahead_s = step_s
    [(event, doubt_s)] = box.send(box.shot(15), 15.18)
    assert abs(event.start_s - 15) <= doubt_s


def test_an_alarm_that_only_seemed_stale_is_passed_on_at_the_next_heartbeat():
    box = WatchedBox(ahead_s=-3600)
    assert box.send(box.shot(2), 2.18) == []
    [(event, _)] = box.send(box.health(8), 8)
    assert event.start_s == pytest.approx(2, abs=1e-3)


def test_stale_retained_and_repeated_events_are_no_news():
    box = WatchedBox()
    box.send(box.health(100), 100)
    assert box.send(box.shot(101), 101.2)
    assert not box.send(box.shot(101), 101.3)
    assert not box.send(box.shot(102, name="a-101"), 102.2)
    assert not box.send(box.shot(103), 103.2, retained=True)
    assert not box.send(box.shot(70), 104) + box.send(box.health(110), 110)
    assert box.watch.warnings(110) == ["box south sent a stale alarm, which was ignored"]


def test_a_repeated_heartbeat_neither_revives_a_box_nor_freshens_its_old_alarms():
    box = WatchedBox()
    box.send(box.health(100), 100)
    assert not box.send(box.health(40), 200) + box.send(box.shot(41), 201.2)
    assert box.watch.status(202).state == "silent"


def test_an_events_end_keeps_its_id_and_time():
    box = WatchedBox()
    [(first, _)] = box.send(box.shot(5), 5.2)
    [(last, _)] = box.send(box.shot(5, end_s=501.0), 7)
    assert (last.id, last.start_s) == (first.id, first.start_s)
    assert last.end_s == pytest.approx(6, abs=0.05)


@pytest.mark.parametrize("payload", [b"", b"\xff", b"[]", b'{"alarm": true}', b"[" * 9000])
@pytest.mark.parametrize("kind", ["event", "health"])
def test_rubbish_is_ignored_with_a_warning(kind, payload):
    box = WatchedBox()
    assert box.send((kind, payload), 1) == []
    assert "cannot be read" in box.watch.warnings(1)[0]


def test_an_impossible_bearing_never_reaches_the_merge():
    box = WatchedBox()
    assert box.send(box.shot(1, bearing_error_deg=1e308), 1.2) == []


def test_silence_faults_and_tests_show_within_30_s():
    box, states = WatchedBox(), []
    for at_s, fields in enumerate([{}, {"faults": ["deaf"]}, {"modes": [{"name": "trial"}]}, {}]):
        box.send(box.health(at_s, **fields), at_s)
        states.append(box.watch.status(at_s).state)
    assert states == ["ok", "fault", "disarmed", "ok"]
    assert [box.watch.status(3 + after_s).state for after_s in (21, 29)] == ["ok", "silent"]
