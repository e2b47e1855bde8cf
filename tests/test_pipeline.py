from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.geometry import angle_between_deg, unit_vector
from edge.pipeline import Pipeline
from edge.recognise.loudness import at_level
from edge.recognise.model import Model, load_model
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.holdup import HALL, SENSOR_M, holdup_site, record_holdup
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor

RATE = 48_000
LONG_SCREAM = partial(sounds.scream, length_s=2.75)
SITE, MODEL = holdup_site(), load_model()
DOOR, COUNTER = (6.0, 4.0, 1.5), (13.0, 5.0, 1.5)


def events_of(samples, blocks=(RATE,), site=SITE):
    pipeline = Pipeline(site, MODEL, rate_hz=site.sensor.rate_hz, channels=samples.shape[1])
    edges = np.cumsum(np.resize(blocks, len(samples) // min(blocks) + 1))
    updates = [
        e for b in np.split(samples, edges[edges < len(samples)]) for e in pipeline.process(b)
    ]
    return [event for event in updates + pipeline.finish() if event.end_s is not None]


def at(make, db_spl, seed=1):
    dry = make(np.random.default_rng(seed))
    return at_level(dry, db_spl - 120)


def in_hall(seconds, *cues):
    return SimulatedSensor(SITE.sensor, HALL).record(seconds, cues)


def alarms(samples, site=SITE):
    return [event for event in events_of(samples, site=site) if event.alarm]


def error_deg(event, source_m):
    heard = unit_vector(event.azimuth_deg, event.elevation_deg)
    return angle_between_deg(heard, np.subtract(source_m, SENSOR_M))


@pytest.fixture(scope="module")
def holdup():
    samples = record_holdup(SITE.sensor)[: 13 * RATE]
    return samples, events_of(samples)


@given(blocks=st.lists(st.integers(300, 3 * RATE), min_size=1, max_size=5))
def test_events_do_not_depend_on_the_block_size(holdup, blocks):
    samples, events = holdup
    assert len(events) == 4
    assert events_of(samples, blocks) == events


def test_no_decision_depends_on_a_later_sample(holdup):
    samples, events = holdup
    for event in events:
        cut = events_of(samples[: round(event.decided_s * RATE)])[-1]
        assert (cut.label, cut.score, cut.azimuth_deg) == (
            event.label,
            event.score,
            event.azimuth_deg,
        )


def test_a_shot_is_decided_within_200_ms_with_its_level_at_the_source():
    (shot,) = alarms(in_hall(3, (1.0, at(sounds.gunshot, 116), DOOR)))
    assert (shot.label, shot.start_s) == ("gunshot", pytest.approx(1.0, abs=0.011))
    assert shot.decided_s <= 1.2
    assert shot.source_db_spl == pytest.approx(116, abs=4)


@pytest.mark.parametrize(
    ("size_m", "reverberation_s", "stated"),
    [((20, 15, 9), 1.4, False), ((20, 15, 9), 4, True), ((20, 15, 3.5), 0.35, True)],
)
def test_the_level_at_the_source_allows_for_the_room(size_m, reverberation_s, stated):
    site = replace(
        SITE, room=Room(size_m=size_m, reverberation_s=reverberation_s if stated else None)
    )
    sensor = SimulatedSensor(site.sensor, Hall(size_m, reverberation_s))
    cues = [(1.0, at(sounds.gunshot, 118), (3.0, 11.0, 1.5))]
    assert alarms(sensor.record(3, cues), site)[0].source_db_spl == pytest.approx(118, abs=2)


def test_a_shot_far_past_full_scale_is_one_event_that_says_it_clipped():
    (shot,) = alarms(in_hall(4, (1.0, at(sounds.gunshot, 150), DOOR)))
    assert (shot.label, shot.clipped) == ("gunshot", True)


@pytest.mark.parametrize("full_scale_db_spl", [90, 100, 110])
def test_a_sensitive_sensor_that_clips_still_measures_a_shot(full_scale_db_spl):
    site = replace(SITE, sensor=replace(SITE.sensor, full_scale_db_spl=full_scale_db_spl))
    samples = in_hall(3, (1.0, at(sounds.gunshot, 118), DOOR)) * 10 ** (6 - full_scale_db_spl / 20)
    shot = alarms(samples.clip(-1, 1), site)[0]
    assert (shot.label, shot.source_db_spl) == ("gunshot", pytest.approx(118, abs=5))


@pytest.mark.parametrize("windows_s", [[0.125, 0.333], [1.5, 0.2], [1.5]])
def test_any_windows_that_a_bundle_may_ask_for_hear_a_clipped_shot(windows_s):
    model = Model(replace(MODEL.bundle, manifest=replace(MODEL.manifest, windows_s=windows_s)))
    pipeline = Pipeline(SITE, model, rate_hz=RATE, channels=4)
    shot = pipeline.process(in_hall(4, (1.0, at(sounds.gunshot, 150), DOOR)))[0]
    assert (shot.label, shot.clipped) == ("gunshot", True)
    assert shot.decided_s - shot.start_s == pytest.approx(min(windows_s), abs=0.01)


def test_a_spare_channel_at_full_scale_clips_no_event():
    site = replace(SITE, sensor=replace(SITE.sensor, channels=5, channel_map=[1, 2, 3, 4]))
    samples = np.insert(in_hall(3, (1.0, at(sounds.stamp, 85), DOOR)), 0, 1.0, axis=1)
    assert [event.clipped for event in events_of(samples, site=site)] == [False]


def test_the_model_can_change_in_the_middle_of_a_sound():
    samples = record_holdup(SITE.sensor)
    pipeline, events = Pipeline(SITE, MODEL, rate_hz=RATE, channels=4), []
    models = [
        Model(replace(MODEL.bundle, manifest=replace(MODEL.manifest, windows_s=[0.9]))),
        MODEL,
    ]
    for turn, block in enumerate(np.split(samples, 200)):
        pipeline.use_model(models[turn % 2])
        events += pipeline.process(block)
    assert {event.label for event in events if event.alarm} == {"gunshot", "scream"}


def test_a_burst_of_fire_is_heard_from_its_first_shot():
    burst = [(1.0 + 0.1 * n, at(sounds.gunshot, 122), DOOR) for n in range(10)]
    heard = alarms(in_hall(4, *burst))
    assert {event.label for event in heard} == {"gunshot"}
    assert heard[0].decided_s <= 1.2


def test_a_shot_inside_a_scream_has_its_own_event_and_bearing():
    cues = (1.0, at(sounds.scream, 104), DOOR), (1.6, at(sounds.gunshot, 122), COUNTER)
    scream, shot = alarms(in_hall(4, *cues))[:2]
    assert (scream.label, shot.label) == ("scream", "gunshot")
    assert max(error_deg(scream, DOOR), error_deg(shot, COUNTER)) < 5


@pytest.mark.parametrize("seed", range(4))
def test_a_scream_that_outlasts_a_shot_keeps_its_bearing(seed):
    long = at(LONG_SCREAM, 104, seed)
    heard = alarms(in_hall(5, (1.0, long, DOOR), (1.6, at(sounds.gunshot, 122), COUNTER)))
    assert max(error_deg(event, DOOR) for event in heard if event.label == "scream") < 10


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_a_scream_that_swells_over_talk_does_not_take_the_talkers_bearing(seed):
    held = at(LONG_SCREAM, 104, seed)[2000:38_000]
    swelling = held * np.minimum(np.geomspace(0.02, 130, len(held)), 1)
    heard = alarms(in_hall(5, (1.0, at(sounds.speech, 76), COUNTER), (1.2, swelling, DOOR)))
    assert error_deg(heard[0], DOOR) < max(heard[0].bearing_error_deg, 20)


@pytest.mark.parametrize("after_s", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("make", [sounds.stamp, sounds.gunshot])
def test_a_scream_that_starts_in_the_ring_of_a_louder_bang_is_heard(make, after_s):
    held = at(LONG_SCREAM, 105, seed=0)[2000:26_000]
    bang = at(make, 125 if make is sounds.gunshot else 108)
    heard = alarms(in_hall(4, (1.0, bang, COUNTER), (1.0 + after_s, held, DOOR)))
    assert "scream" in [event.label for event in heard]


def test_a_sensor_that_was_dead_a_while_comes_back_to_the_room_it_knew():
    noise = 0.002 * np.random.default_rng(0).standard_normal((20 * RATE, 1), np.float32)
    assert events_of(np.concatenate([noise, 0 * noise, noise]), site=Site()) == []


def test_two_shots_150_ms_apart_get_two_bearings():
    cues = (1.0, at(sounds.gunshot, 120), DOOR), (1.15, at(sounds.gunshot, 120, seed=2), COUNTER)
    first, second = alarms(in_hall(3, *cues))
    assert max(error_deg(first, DOOR), error_deg(second, COUNTER)) < 5


def test_a_shot_ten_seconds_after_a_very_loud_noise_is_heard():
    roar = 0.3 * np.random.default_rng(0).standard_normal(5 * 16_000)
    heard = alarms(in_hall(17, (1.0, roar, COUNTER), (16.0, at(sounds.gunshot, 115), DOOR)))
    assert (heard[-1].label, round(heard[-1].start_s)) == ("gunshot", 16)


@pytest.mark.parametrize("seconds", [0.3, 1.0])
def test_a_short_recording_that_starts_with_the_shot_yields_it(seconds):
    samples = SimulatedSensor(SITE.sensor, HALL).record(
        seconds, [(0, at(sounds.gunshot, 125), DOOR)]
    )
    assert [(event.label, event.start_s) for event in alarms(samples)] == [("gunshot", 0)]


@pytest.mark.parametrize("lead_s", [0.005, 0.02, 0.05])
def test_a_shot_just_after_a_recording_starts_has_its_own_onset_and_bearing(lead_s):
    shot = alarms(in_hall(1, (lead_s, at(sounds.gunshot, 128), DOOR)))[0]
    assert shot.start_s == pytest.approx(lead_s, abs=0.011)
    assert error_deg(shot, DOOR) < 3


@pytest.mark.parametrize(("offset", "noise"), [(0, 0), (0.4, 0), (0, 0.01), (-0.3, 0.001)])
def test_silence_offset_and_steady_noise_raise_no_event(offset, noise):
    samples = offset + noise * np.random.default_rng(0).standard_normal((5 * RATE, 1), np.float32)
    assert events_of(samples, site=Site()) == []


@pytest.mark.parametrize(
    ("seconds", "rise_db", "events"), [(0.03, 12, 0), (0.03, 25, 1), (0.8, 12, 1)]
)
def test_only_a_sound_both_faint_and_brief_is_passed_over(seconds, rise_db, events):
    samples = 0.001 * np.random.default_rng(0).standard_normal((5 * RATE, 1), np.float32)
    samples[2 * RATE :][: round(seconds * RATE)] *= 10 ** (rise_db / 20)
    assert len(events_of(samples, site=Site(sensor=Sensor(full_scale_db_spl=110)))) == events


def test_a_rustle_in_a_clips_pause_is_no_shot():
    clip = np.repeat(np.pad(sounds.gunshot(np.random.default_rng(1)), 4000), 3)[:, None]
    assert [len(alarms(gain * clip, Site())) for gain in (0.5, 0.001)] == [1, 0]


def test_a_gap_keeps_time_and_its_edge_is_no_event():
    pipeline = Pipeline(SITE, MODEL, rate_hz=RATE, channels=4)
    before, after = in_hall(2.003), in_hall(3, (1.0, at(sounds.gunshot, 120), DOOR)) + 0.01
    updates = pipeline.process(before)
    pipeline.skip(10 * RATE)
    updates += pipeline.process(after)
    assert {round(event.start_s) for event in updates + pipeline.finish()} == {13}


def test_the_rules_choose_what_alarms():
    pipeline = Pipeline(SITE, MODEL, rate_hz=RATE, channels=4)
    pipeline.alarm_on(frozenset({"speech"}))
    cues = (1.0, at(sounds.speech, 76), DOOR), (4.0, at(sounds.gunshot, 120), DOOR)
    called = {event.label: event.alarm for event in pipeline.process(in_hall(6, *cues))}
    assert called == {"speech": True, "gunshot": False}


def test_levels_come_every_125_ms():
    pipeline = Pipeline(SITE, MODEL, rate_hz=RATE, channels=4)
    tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 1000 * np.arange(2 * RATE) / RATE)
    pipeline.process(np.repeat(tone[:, None], 4, axis=1).astype(np.float32))
    levels = pipeline.levels()
    assert [span.start_s for span in levels] == [n / 8 for n in range(16)]
    assert [span.level_dbfs for span in levels] == pytest.approx([-20] * 16, abs=0.2)


def as_listening(samples, site=SITE):
    """How late each alarm is, and how many reads it takes."""
    pipeline, at, reads, late_s = Pipeline(site, MODEL, rate_hz=RATE, channels=4), 0, 0, {}
    while at < len(samples):
        block = samples[at : at + pipeline.frames_wanted()]
        at, reads = at + len(block), reads + 1
        for event in pipeline.process(block):
            if event.alarm:
                late_s.setdefault(event.id, at / RATE - event.decided_s)
    return late_s, reads


def test_a_reader_that_waits_for_the_frames_wanted_delays_no_alarm(holdup):
    samples, events = holdup
    late_s, reads = as_listening(samples)
    assert late_s == {event.id: 0 for event in events if event.alarm} != {}
    assert reads < 10 * len(samples) / RATE


@pytest.mark.parametrize("make", [sounds.gunshot, sounds.scream])
def test_even_a_threat_no_louder_than_the_room_is_reported_as_it_is_decided(make):
    site = replace(SITE, sensor=replace(SITE.sensor, full_scale_db_spl=170.0))  # faint ones alarm
    scenes = (in_hall(5, (3.05, at(make, db_spl), DOOR)) for db_spl in range(50, 90, 8))
    assert {late_s for scene in scenes for late_s in as_listening(scene, site)[0].values()} == {0}


def test_a_faint_tone_is_not_lost_at_the_end_of_the_stream():
    samples = np.random.default_rng(0).normal(0, 1e-3, (round(3.95 * RATE), 1)).astype(np.float32)
    samples[round(3.1 * RATE) :, 0] += 5e-4 * np.sin(np.arange(round(0.85 * RATE)) * 0.2)
    [event] = events_of(samples, site=Site())
    assert event.start_s == pytest.approx(3.1, abs=0.1)


def test_unbroken_talk_is_an_event_every_ten_seconds_at_most():
    talk = np.concatenate([at(sounds.speech, 78, seed) for seed in range(16)])
    assert 1 <= len(events_of(in_hall(22, (1.0, talk, COUNTER)))) <= 4
