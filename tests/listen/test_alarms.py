"""What a restart remembers, on a listener whose events come from no sensor."""

import itertools
from datetime import timedelta

import pytest
from gpiozero.pins.mock import MockFactory
from msgspec.structs import replace

from edge.act.output import Output, Picture
from edge.act.pins import claim_pins
from edge.decide.confirmation import Confirmation
from edge.listen import status as requests
from edge.listen.listener import Listener
from edge.listen.outputs import Outputs
from edge.listen.source import Source, SourceHealth
from edge.records import Event
from edge.site import parse_site
from tests.rigs.listener import MONDAY_NOON, RELAY, FakeTime


class ScriptedBox(Source):
    """Starts `after_s` later than `earlier` stopped, on the same boot unless `time` is given."""

    def __init__(self, folder, earlier=None, *, after_s=5, time=None, extra=(), **options):
        self.time = time or (earlier.time if earlier else FakeTime())
        if earlier:
            earlier.listener.close()
            self.time.sleep(after_s)
        self._began_s, self._ids, self._due = self.time.elapsed_s, itertools.count(1), []
        site, clock = parse_site(RELAY, folder / "site.toml"), self.time.clock()
        self.confirmation = Confirmation(site.relay.confirm_within_s)
        outputs = Outputs(site, clock, folder, extra=extra)
        pins = claim_pins(site.relay, MockFactory())
        self.listener = Listener(site, self, outputs, pins=pins, clock=clock, **options)
        self.status, self.ask = self.listener.status, self.listener.answer

    @property
    def elapsed_s(self):
        return self.time.elapsed_s - self._began_s

    def health(self):
        return SourceHealth(listening=True)

    def read(self):
        due, self._due = self._due, []
        return [replace(e, confirmed=e.alarm and self.confirmation.confirms(e)) for e in due]

    def hear(self, label="gunshot", *, after_s=3, age_s=0.2, **fields):
        """Returns whether CONFIRMED signals."""
        self.time.sleep(after_s)
        fields = {"alarm": True, "beyond_doubt": label == "gunshot", "score": 1} | fields
        times = {"start_s": self.elapsed_s - age_s, "decided_s": self.elapsed_s}
        self._due = [Event(id=next(self._ids), label=label, **times, **fields)]
        self.listener.hear()
        self.listener.tick()
        return self.status().contacts["confirmed"]


@pytest.fixture
def shot(tmp_path):
    """A box that has heard one shot."""
    box = ScriptedBox(tmp_path)
    assert not box.hear()
    return box


@pytest.mark.parametrize(("after_s", "confirms"), [(5, True), (590, True), (600, False)])
def test_a_restart_remembers_a_first_shot_for_as_long_as_it_counts(
    shot, tmp_path, after_s, confirms
):
    shot.time.start_s -= 86_400  # whatever the wall clock does
    assert (
        ScriptedBox(tmp_path, ScriptedBox(tmp_path, shot, after_s=0), after_s=after_s).hear()
        is confirms
    )


@pytest.mark.parametrize(
    ("later_s", "is_set", "confirms"),
    [(60, True, True), (700, True, False), (60, False, False), (-60, True, False)],
)
def test_after_a_reboot_it_counts_only_if_the_clock_proves_its_age(
    shot, tmp_path, later_s, is_set, confirms
):
    time = FakeTime(MONDAY_NOON + timedelta(seconds=later_s))
    time.is_set = is_set
    box = ScriptedBox(tmp_path, shot, time=time)
    assert box.status().alarm.events == [shot.status().events[0].name]
    assert box.hear() is confirms


def test_no_number_of_screams_pushes_the_shot_out(shot, tmp_path):
    for _ in range(70):
        shot.hear("scream")
    assert ScriptedBox(tmp_path, shot).hear("scream")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "asked", [[requests.ResetAlarm()], [requests.SetMode("trial", s) for s in (60, 0)]]
)
def test_a_reset_or_a_hold_forgets_the_first_shot(shot, tmp_path, asked, restart):
    for request in asked:
        shot.ask(request)
    assert not (ScriptedBox(tmp_path, shot) if restart else shot).hear()


def test_a_replayed_shot_never_confirms_a_real_one(tmp_path):
    replay = ScriptedBox(tmp_path, replay=True)
    replay.hear()
    box = ScriptedBox(tmp_path, replay)
    assert box.status().alarm.test
    assert (box.hear(), box.status().alarm.test) == (False, False)


def test_a_tests_last_shot_counts_for_nothing_though_it_is_decided_once_armed(tmp_path):
    box = ScriptedBox(tmp_path)
    box.ask(requests.SetMode("walk test", 60))
    box.time.sleep(10)
    box.ask(requests.SetMode("walk test", 0))
    box.hear(after_s=0.1)
    assert not box.hear()


def test_an_event_that_its_source_marks_as_a_test_moves_no_contact(tmp_path):
    box = ScriptedBox(tmp_path)
    box.hear(test=True)
    assert (box.status().contacts["alarm"], box.status().alarm) == (False, None)


def test_a_drill_names_who_should_answer_and_neither_signals_nor_confirms(tmp_path):
    class Pager(Output):
        destinations = ("guard", "manager")

    box = ScriptedBox(tmp_path, extra=[Pager()])
    fields = {"alarm": True, "confirmed": True, "beyond_doubt": True}
    shot = Event(id=1, start_s=3, decided_s=3.2, label="gunshot", score=1, **fields)
    assert box.ask(requests.Drill(shot)).destinations == ["guard", "manager"]
    assert box.status().contacts == {"alarm": False, "confirmed": False, "fault": False}
    assert (box.hear(), ScriptedBox(tmp_path, box).status().alarm.confirmed) == (False, False)


def test_a_screened_sound_confirms_nothing_later(tmp_path):
    box = ScriptedBox(tmp_path, screen=lambda event: replace(event, alarm=event.label == "gunshot"))
    box.hear("scream")
    assert not box.hear()


def test_a_confirmed_alarm_stands_through_a_restart_until_it_is_acknowledged(shot, tmp_path):
    shot.hear()
    box = ScriptedBox(tmp_path, shot, after_s=60)
    assert (box.status().alarm.confirmed, box.status().contacts["alarm"]) == (True, False)
    assert [event.name for event in box.status().events] == box.status().alarm.events
    box.ask(requests.Acknowledge("guard"))
    assert ScriptedBox(tmp_path, box).status().alarm is None


def test_an_acknowledged_shot_still_confirms_and_releases_nothing(shot):
    shot.ask(requests.Acknowledge("guard"))
    assert shot.status().contacts["alarm"]
    assert (shot.hear(), shot.status().alarm.confirmed) == (True, True)


def test_an_alarm_stands_for_an_hour_and_no_unset_clock_brings_it_back(shot, tmp_path):
    shot.time.sleep(3600)
    shot.listener.maintain()
    assert (shot.status().alarm, ScriptedBox(tmp_path, shot, time=FakeTime()).status().alarm) == (
        None,
    ) * 2


def test_chatter_does_not_push_an_unsure_scream_out_of_the_status(tmp_path):
    box = ScriptedBox(tmp_path)
    for label in ["scream"] + ["chair"] * 60:
        box.hear(label, alarm=False)
    assert [event.label for event in box.status().events] == ["scream"] + ["chair"] * 50


def test_a_damaged_file_costs_only_the_memory(tmp_path, caplog):
    (tmp_path / "alarms.json").write_text('{"boot": "')
    assert not ScriptedBox(tmp_path).hear()
    assert "alarms.json cannot be read" in caplog.text


def test_an_output_hears_of_its_own_events_and_of_contacts_modes_and_pictures(tmp_path):
    class Pager(Output):
        def __init__(self):
            self.heard = []
            self.publish = self.update = self.attach = self.heard.append

    box = ScriptedBox(tmp_path, extra=[pager := Pager()])
    box.hear("chair", alarm=False)
    box.hear()
    box.listener.outputs.report(picture := Picture(2, "camera 1", b"jpeg"))
    box.ask(requests.SetMode("trial", 60))
    armed, event, alarmed, seen, held = pager.heard
    assert (armed.held_off, event.label, alarmed.contacts["alarm"]) == (None, "gunshot", True)
    assert (seen, held.held_off, held.contacts["fault"]) == (picture, "trial", True)
