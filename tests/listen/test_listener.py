from datetime import timedelta

import numpy as np
import pytest

from edge.act.output import Output
from edge.capture.source import Gap
from edge.journal.reader import Reader
from edge.listen.status import OutputCounts
from tests.rigs.broker import free_port
from tests.rigs.camera import independent_camera
from tests.rigs.listener import (
    MONDAY_NOON,
    RATE_HZ,
    RELAY,
    UNCALIBRATED_SENSOR,
    FakeTime,
    PitchModel,
    wait_for,
)

JOURNAL = '[journal]\npath = "events.db"\n'
NIGHT_GLASS = """
[rules]
time_zone = "UTC"
opening_hours = ["Mon-Fri 09:00-12:01"]
closed.glass = "alarm"
"""


@pytest.mark.parametrize(
    ("label", "alarms"),
    [("gunshot", True), ("scream", True), ("shout", False), ("glass", False), ("speech", False)],
)
def test_only_threats_signal_the_alarm(bench, label, alarms):
    box = bench()
    event = box.hear(label)
    assert (event.label, event.alarm, event.test) == (label, alarms, False)
    assert box.high("alarm") is alarms
    assert label in event.reason


def test_an_event_is_stamped_with_its_onset_and_a_name_that_no_other_run_gives(bench):
    first, second = (bench().hear("gunshot") for _ in range(2))
    assert abs(first.time - MONDAY_NOON - timedelta(seconds=2)) < timedelta(seconds=0.02)
    assert first.id == second.id
    assert first.name != second.name


def test_the_alarm_is_released_though_no_more_audio_comes(bench):
    box = bench()
    box.hear("gunshot")
    box.time.sleep(10)
    box.listener.tick()
    assert not box.high("alarm")


def test_fault_signals_until_audio_arrives_and_after_the_stop(bench):
    box = bench(settle_s=0)
    assert not box.high("fault")
    assert box.run(0.1).high("fault")
    box.hear("gunshot")
    box.listener.close()
    assert not box.high("fault")
    assert not box.high("alarm")


def test_a_sensor_that_is_late_at_boot_is_a_fault_until_it_comes(bench):
    box = bench(settle_s=0)
    box.sensor.trouble = "the sensor was not found"
    assert box.run(600).status().faults == ["the sensor was not found"]
    assert box.pulses("fault") == 0
    box.sensor.trouble = None
    assert box.run(3).high("fault")
    assert box.hear("gunshot").alarm


def test_times_stay_true_across_an_unplugged_spell(bench):
    box = bench()
    box.sensor.trouble = "unplugged"
    assert not box.run(1).high("fault")
    box.run(20).sensor.trouble = None
    onset_s = box.run(3).time.elapsed_s
    assert box.hear("gunshot").start_s == pytest.approx(onset_s, abs=0.02)
    assert (box.status().gaps, len(box.status().events), box.high("fault")) == (1, 1, True)


def test_a_shot_just_before_the_cable_is_cut_still_alarms(bench):
    box = bench()
    box.models.model.windows_s = [0.5]
    box.sensor.play("gunshot")
    box.run(0.1).sensor.trouble = "unplugged"
    assert not box.high("alarm")
    assert box.run(1).high("alarm")


def test_a_read_that_never_returns_is_a_fault_within_five_seconds(bench):
    box = bench()
    box.time.sleep(4)
    box.listener.tick()
    assert not box.high("fault")
    assert "stalled" in box.status().faults[0]
    assert not box.status().listening


@pytest.mark.parametrize(("gain", "reason", "wait_s"), [(0, "silent", 4.5), (1e4, "clip", 16.5)])
def test_frames_that_carry_no_signal_are_a_fault(bench, gain, reason, wait_s):
    box = bench()
    box.sensor.gain = gain
    assert not box.run(wait_s).high("fault")
    assert reason in box.status().faults[0]
    box.sensor.gain = 1
    assert box.run(30).high("fault")


def test_a_dead_channel_signals_fault_and_alarms_still_work(bench):
    box = bench()
    box.sensor.gain = np.array([1, 0, 1, 1])
    event = box.run(60).hear("gunshot")
    assert (box.high("alarm"), box.high("fault"), event.azimuth_deg) == (True, False, None)


def test_rotated_channels_are_a_fault_until_reopening_cures_them(bench):
    box = bench(settle_s=0)
    box.sensor.order_of = lambda opens: [2, 3, 0, 1] if opens < 3 else [0, 1, 2, 3]
    wait_for(lambda: box.run(1).sensor.opens == 2)
    assert not box.high("fault")
    assert box.run(120).high("fault")
    assert (box.sensor.opens, round(box.hear("gunshot").azimuth_deg)) == (3, 0)


def test_a_gain_turned_up_is_a_warning_until_it_is_a_fault(bench):
    box = bench(real_pins=True).run(30)
    box.sensor.gain = 6
    assert "gain may just have changed" in box.run(20).status().warnings[0]
    assert box.high("fault")
    assert (box.run(80).status().warnings, box.high("fault")) == ([], False)


def test_a_gain_that_cannot_be_restored_is_a_fault(bench):
    box = bench(settle_s=0)
    box.sensor.notes = ["automatic gain could not be turned off"]
    assert box.run(1).status().faults == box.sensor.notes


def test_an_overrun_is_counted_and_its_edge_is_no_event(bench):
    box = bench(RELAY + JOURNAL)
    box.sensor.queued = [Gap(RATE_HZ), 0.5]
    box.sensor.queued += [0.5] * 20  # the signal resumes at another offset
    status = box.run(1).status()
    assert (status.gaps, status.events, status.faults) == (1, [], [])
    box.listener.close()
    assert [n.lost_s for n in Reader(box.listener.site).notes() if n.kind == "gap"] == [1.0]


def test_audio_that_is_mostly_gaps_is_a_fault_until_it_is_whole_again(bench):
    box = bench()
    box.sensor.queued = [Gap(RATE_HZ), 0] * 5
    assert not box.run(1).high("fault")
    assert "breaking up" in box.status().faults[0]
    assert box.run(20).high("fault")


def test_an_unwritable_journal_signals_fault_and_alarms_still_work(bench, tmp_path):
    (tmp_path / "events.db").mkdir()
    box = bench(RELAY + JOURNAL)
    wait_for(lambda: box.run(0.1).status().faults)
    box.hear("gunshot")
    assert (box.high("alarm"), box.high("fault")) == (True, False)


def test_a_lost_password_file_signals_fault_and_alarms_still_work(bench):
    box = bench(RELAY + f'[mqtt]\nport = {free_port()}\nusername = "box"\npassword_file = "gone"')
    box.hear("gunshot")
    assert (box.high("alarm"), box.high("fault")) == (True, False)
    assert "gone: No such file" in box.status().faults[0]
    (box.site_file.parent / "gone").write_text("back")
    box.listener.maintain()
    assert box.run(1).high("fault")


def test_an_output_that_raises_stops_neither_the_alarm_nor_the_journal(bench):
    box = bench(RELAY + JOURNAL, extra=[BrokenPrinter()])
    box.hear("gunshot")
    assert (box.high("alarm"), box.high("fault")) == (True, False)
    box.listener.close()
    [entry] = Reader(box.listener.site).events()
    assert [(o.output, o.action) for o in entry.outcomes] == [("alarm contact", "signalled")]


class BrokenPrinter(Output):
    name = "printer"

    def publish(self, event):
        raise ValueError("out of paper")


@pytest.mark.parametrize(("relay", "well"), [(RELAY, False), (RELAY.replace("conf", "# "), True)])
def test_a_confirmed_contact_with_no_level_calibration_signals_fault(bench, relay, well):
    box = bench(relay + UNCALIBRATED_SENSOR)
    box.hear("gunshot")
    assert (box.high("alarm"), box.high("fault")) == (True, well)
    assert ("earshot calibrate sensor" not in str(box.status().faults)) is well


def test_status_tells_the_owner_of_active_low_contacts_to_rewire(bench):
    assert "rewire" in str(bench(RELAY + "active_low = true").status().warnings).lower()


def test_an_uncommissioned_site_signals_fault_and_never_alarm(bench):
    box = bench("commissioned = false\n" + RELAY)
    event = box.hear("gunshot", "gunshot")
    assert (event.alarm, event.test) == (True, True)
    assert [box.pulses(contact) for contact in ("alarm", "confirmed", "fault")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("real_pins", "live_contacts", "driven"), [(True, False, 0), (True, True, 1), (False, False, 1)]
)
def test_a_replay_drives_real_pins_only_when_told_to(bench, real_pins, live_contacts, driven):
    box = bench(replay=True, real_pins=real_pins, live_contacts=live_contacts)
    assert box.hear("gunshot").test
    assert box.pulses("alarm") == box.pulses("fault") == driven


def test_glass_alarms_once_the_site_has_closed(bench):
    box = bench(RELAY + NIGHT_GLASS)
    assert not box.hear("glass").alarm
    assert box.run(60).hear("glass").alarm
    assert box.high("alarm")


def test_an_unset_clock_means_the_opening_rules_and_a_warning(bench):
    time = FakeTime(MONDAY_NOON + timedelta(hours=10))
    time.is_set = False
    box = bench(RELAY + NIGHT_GLASS, time=time, real_pins=True)
    event = box.hear("glass")
    assert (event.alarm, event.clock) == (False, "unset")
    assert "clock is unset" in box.status().warnings[0]


def test_the_panel_selects_the_night_rules(bench):
    box = bench(RELAY + "panel_pin = 23\n" + NIGHT_GLASS)
    assert not box.hear("glass").alarm
    box.factory.pin(23).drive_low()
    assert box.run(1).hear("glass").alarm


def test_the_panel_resets_a_latch_but_cannot_hold_it_off(bench):
    box = bench(RELAY + 'latch = true\npanel_pin = 23\npanel_input = "reset"')
    box.hear("gunshot")
    assert box.run(30).high("alarm")
    box.factory.pin(23).drive_low()
    assert not box.run(1).high("alarm")
    box.hear("gunshot")
    assert box.high("alarm")


@pytest.mark.parametrize(
    ("label", "walk_test", "turns"),
    [("speech", False, False), ("shout", False, True), ("speech", True, True)],
)
def test_cameras_turn_by_the_rules_and_to_everything_in_a_walk_test(
    bench, tmp_path, label, walk_test, turns
):
    with independent_camera(tmp_path) as camera:
        box = bench(RELAY + camera.section)
        box.listener.arming.tests.set("walk test", 600 * walk_test)
        wait_for(lambda: box.run(0.1).status().cameras[0].connected)
        first, shot = box.hear(label), box.hear("gunshot")
        wait_for(lambda: shot.id in answered_by_camera(box))
    assert (first.id in answered_by_camera(box)) is turns


def answered_by_camera(box):
    return {o.event_id for o in box.status().outcomes if o.output.startswith("camera")}


def test_a_model_is_swapped_with_no_sample_lost(bench):
    box = bench()
    box.models.model = PitchModel("pitch 2")
    event = box.hear("gunshot")
    assert (event.model, box.status().gaps, box.status().elapsed_s) == ("pitch 2", 0, 3.0)


def test_chatter_does_not_push_an_alarm_out_of_the_status(bench):
    box = bench()
    box.hear("gunshot", *["speech"] * 60, apart_s=0.6)
    assert [event.label for event in box.status().events] == ["gunshot"] + ["speech"] * 50


def test_a_failed_output_is_a_fault_only_for_a_while(bench):
    box = bench(extra=[BrokenPrinter()])
    box.hear("speech", "gunshot")
    assert (box.high("fault"), box.run(62).high("fault")) == (False, True)
    assert OutputCounts("printer", 0, 0, 2) in box.status().outputs
