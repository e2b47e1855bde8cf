import hashlib
import os
import shutil
import wave
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edge.act.output import Picture
from edge.errors import EarshotError
from edge.journal import edits
from edge.journal.adaptation import harmless_audio
from edge.journal.pre_roll import PreRollBuffer
from tests.rigs.journal import NOON, JournalRig, event, ramp, wait_for


def spans(box):
    return [(clip.start_s, clip.end_s) for clip in box.reader.clips()]


def samples(box, clip):
    return soundfile.read(box.reader.path_of(clip), dtype="float32")[0]


def with_incident(box, **start):
    with box.start(**start):
        box.hear(5, event(1, 2, **start))
    return box.reader.path_of(*box.reader.clips())


def days_later(box, days, **start):
    with box.start(f"day{days}", NOON + timedelta(days), **start):
        pass


def test_no_audio_is_kept_unless_the_site_opts_in(box):
    with box.start():
        box.hear(5, event(1, 2))
    assert not box.site.journal.audio_folder.exists()


def test_an_incident_is_kept_exactly_from_30_s_before_to_60_s_after(opted_in):
    with opted_in.start():
        opted_in.hear(120, event(1, 20, "shout"), event(2, 50))
    [clip] = opted_in.reader.clips()
    assert np.array_equal(samples(opted_in, clip), ramp(20, 111))
    assert opted_in.writer.warnings() == []
    assert clip.sha256 == hashlib.sha256(opted_in.reader.path_of(clip).read_bytes()).hexdigest()
    assert clip.start == NOON + timedelta(seconds=20) == clip.expires - timedelta(days=30)


def test_an_unfinished_wav_is_whole_for_any_player_and_clips_at_full_scale(opted_in):
    def frames():
        with suppress(EOFError, wave.Error), wave.open(str(path)) as file:
            return file.getnframes()

    with opted_in.start() as writer:
        writer.pre_roll.ring.write(np.float32([[1, -1, 7, -(2**-23)]]))
        opted_in.hear(3, event(1, 1))
        [clip] = wait_for(lambda: opted_in.reader.last_time() and opted_in.reader.clips())
        path = opted_in.reader.path_of(clip)
        wait_for(lambda: frames() == 3001)
    kept = soundfile.read(path, dtype="int32")[0][0] >> 8
    assert kept.tolist() == [2**23 - 1, -(2**23), 2**23 - 1, -1]


def test_a_picture_is_hashed_held_and_expired_as_audio_is(box):
    with box.start() as writer:
        for number, start_s, label in [(1, 1, "gunshot"), (2, 5, "shout"), (3, 500, "scream")]:
            writer.publish(event(number, start_s, label))
            writer.attach(Picture(number, "../Front door", b"jpeg %d" % number))
    held, other = box.reader.files()
    assert (held.camera.strip(), held.sha256) == (
        "Front door",
        hashlib.sha256(b"jpeg 1").hexdigest(),
    )
    edits.apply(edits.Hold("aa-1"), box.site, box.site_file)
    days_later(box, 31)
    assert [box.reader.path_of(file).exists() for file in (held, other)] == [True, False]


@given(st.lists(st.tuples(st.integers(1, 10), st.integers(-15, 60)), max_size=20))
def test_the_pre_roll_buffer_reads_back_as_the_stream_with_silence_for_gaps(heard_and_lost):
    pre_roll, stream = PreRollBuffer(4, 10, 1), []
    for heard, lost in heard_and_lost:
        pre_roll.ring.write(
            block := np.float32(1 + pre_roll.ring.written + np.arange(heard))[:, None]
        )
        stream += block.ravel().tolist()
        pre_roll.skip(lost := max(lost, -len(stream)))
        stream = (stream + [0] * lost)[: len(stream) + lost]
    start, read = max(pre_roll.oldest, 0), []
    while start + len(read) < pre_roll.written:
        read += pre_roll.read(start + len(read), pre_roll.written).ravel().tolist()
    assert (pre_roll.written, read) == (len(stream), stream[start:])


def test_later_alarms_draw_an_incident_out_and_nothing_is_kept_twice(opted_in):
    with opted_in.start():
        opted_in.hear(350, event(1, 5), event(2, 40), event(3, 110), event(4, 280))
    assert spans(opted_in) == [(0, 101), (101, 171), (250, 341)]


def test_lost_frames_are_silence_so_that_times_stay_true(opted_in):
    with opted_in.start() as writer:
        opted_in.hear(10)
        writer.pre_roll.skip(100_000)
        opted_in.clock.elapsed_s += 100
        opted_in.hear(115, event(1, 112))
    [clip] = opted_in.reader.clips()
    assert np.array_equal(samples(opted_in, clip), np.vstack([0 * ramp(82, 110), ramp(110, 115)]))


def test_a_clip_is_sealed_when_the_sensor_is_torn_off(opted_in):
    with opted_in.start():
        opted_in.hear(5, event(1, 2))

        def sealed():
            opted_in.clock.elapsed_s += 1
            return opted_in.reader.last_time() and "SHA-256" in opted_in.notes()

        wait_for(sealed)
        assert spans(opted_in) == [(0, 5)]


def test_a_clip_that_a_crash_cut_off_is_sealed_at_the_next_start(opted_in, tmp_path_factory):
    copy = tmp_path_factory.mktemp("as the crash left it")
    with opted_in.start():
        opted_in.hear(10, event(1, 2))
        wait_for(lambda: opted_in.reader.last_time() and opted_in.reader.clips())
        path = opted_in.reader.path_of(*opted_in.reader.clips())
        wait_for(lambda: path.stat().st_size > 120_000 and soundfile.info(path).frames == 10_000)
        shutil.copytree(opted_in.path.parent, copy, dirs_exist_ok=True)
    after = JournalRig(copy)
    with after.start("bb"):
        wait_for(lambda: "cut off after 10.0 s" in after.notes())
    [clip] = after.reader.clips()
    assert np.array_equal(samples(after, clip), ramp(0, 10))
    assert clip.sha256 == hashlib.sha256(after.reader.path_of(clip).read_bytes()).hexdigest()


def test_a_sealed_file_and_its_name_are_synced(opted_in, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    path = with_incident(opted_in)
    assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]


def test_a_day_that_a_crash_cut_off_is_kept(box, tmp_path_factory):
    copy = tmp_path_factory.mktemp("as the crash left it")
    with box.start() as writer:
        writer.record(100)
        box.hear(30)
        wait_for(lambda: box.reader.last_time() and box.reader.clips())
        shutil.copytree(box.path.parent, copy, dirs_exist_ok=True)
    with (after := JournalRig(copy)).start("bb"):
        wait_for(lambda: "kept as it is" in after.notes())
    assert (spans(after), harmless_audio(after.site).ordinary) == ([(0, 0)], [])


def test_audio_expires_unless_it_is_held(opted_in):
    path = with_incident(opted_in)
    days_later(opted_in, 29)
    edits.hold(opted_in.site.journal, opted_in.reader.clips(), held=True)
    days_later(opted_in, 31)
    assert path.exists()
    edits.hold(opted_in.site.journal, opted_in.reader.clips(), held=False)
    days_later(opted_in, 32)
    assert not path.exists()
    assert f"{path.name} expired" in opted_in.notes()


def test_a_clock_step_expires_nothing_at_once(opted_in):
    path = with_incident(opted_in)
    days_later(opted_in, 3650, clock="stepped")
    assert path.exists()


def test_audio_from_an_unset_clock_gets_its_whole_term_once_the_clock_is_set(opted_in):
    path = with_incident(opted_in, clock="unset")
    days_later(opted_in, 400)
    days_later(opted_in, 429)
    assert path.exists()
    days_later(opted_in, 431)
    assert not path.exists()


def test_a_day_begun_under_an_unset_clock_keeps_that_doubt_in_every_file(box):
    with box.start(clock="unset") as writer:
        writer.record(310)
        box.hear(5)
        box.clock.began, box.clock.state = NOON + timedelta(400), "set"
        box.hear(310)
    days_later(box, 401)
    assert spans(box) == [(0, 300), (300, 310)]


def test_audio_of_a_journal_that_is_gone_still_expires_and_other_files_stay(opted_in):
    path = with_incident(opted_in)
    (other := path.with_name("statement.txt")).touch()
    os.utime(path, (0, 0))
    opted_in.path.unlink()
    days_later(opted_in, 29)
    assert path.exists()
    days_later(opted_in, 31)
    assert list(path.parent.iterdir()) == [other]


def test_a_hold_covers_the_rest_of_its_incident_and_not_the_next(opted_in):
    with opted_in.start():
        opted_in.hear(10, event(1, 5))
        clips = wait_for(lambda: opted_in.reader.last_time() and opted_in.reader.clips())
        edits.hold(opted_in.site.journal, clips, held=True)
        opted_in.hear(200, event(2, 80), event(3, 175))
    days_later(opted_in, 31)
    assert spans(opted_in) == [(0, 66), (66, 141)]
    assert len(list(opted_in.site.journal.audio_folder.glob("*.held"))) == 2


def test_a_hold_outlives_the_journal(opted_in):
    path = with_incident(opted_in)
    edits.hold(opted_in.site.journal, opted_in.reader.clips(), held=True)
    opted_in.path.unlink()
    days_later(opted_in, 31)
    assert path.exists()


def test_a_hold_outlives_a_journal_that_is_lost_in_mid_incident(opted_in):
    with opted_in.start():
        opted_in.hear(5, event(1, 2))
        clips = wait_for(lambda: opted_in.reader.last_time() and opted_in.reader.clips())
        edits.hold(opted_in.site.journal, clips, held=True)
        opted_in.path.unlink()
    days_later(opted_in, 31)
    assert spans(opted_in) == [(0, 5)]


def test_audio_stops_at_its_cap_and_the_alarm_is_still_saved(tmp_path):
    box = JournalRig(tmp_path, "keep_incident_audio = true\naudio_max_mib = 1\nmax_mib = 8")
    with box.start() as writer:
        box.hear(110, event(1, 40))
    [clip] = box.reader.clips()
    assert 10**6 < box.reader.path_of(clip).stat().st_size < 2**20
    assert (bool(clip.sha256), box.names(), writer.faults()) == (True, ["aa-1"], [])
    assert "no room" in box.notes()
    assert "would not be kept: no room" in writer.warnings()[0]


def test_audio_never_takes_the_space_that_the_journal_may_need(opted_in, monkeypatch):
    usage = shutil.disk_usage(opted_in.path.parent)._replace(free=70 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with opted_in.start() as writer:
        opted_in.hear(9, event(1, 2), event(2, 6))
        with pytest.raises(EarshotError, match=r"room for about 0\.0 hours"):
            writer.record(60)
    assert (spans(opted_in), opted_in.names()) == ([], ["aa-1", "aa-2"])
    assert opted_in.notes().count("no room") == 1


def test_a_day_is_recorded_in_parts_and_ends_by_itself(box):
    with box.start() as writer:
        box.hear(10)
        writer.record(320)
        box.hear(30)
        assert writer.recording_s == 300
        box.hear(340)
        assert writer.recording_s == 0
    assert spans(box) == [(10, 310), (310, 330)]
    assert np.array_equal(np.vstack([samples(box, c) for c in box.reader.clips()]), ramp(10, 330))


def test_a_day_can_be_stopped_and_has_a_limit(box):
    with box.start() as writer:
        with pytest.raises(EarshotError, match="24 hours at most"):
            writer.record(25 * 3600)
        writer.record(3600)
        box.hear(10)
        writer.record(0)
        box.hear(20)
    assert spans(box) == [(0, 10)]


@pytest.mark.parametrize("verdict", ["true", "drill"])
def test_adaptation_gets_the_day_and_false_alarms_and_nothing_else(opted_in, verdict):
    with opted_in.start() as writer:
        writer.record(280)
        opted_in.hear(290, event(1, 20), event(2, 100), event(3, 120), event(4, 200))
    for number, said in [(1, "true"), (1, "false"), (2, verdict), (3, "false")]:
        edits.apply(
            edits.AddMarks([f"aa-{number}"], said, "ann"), opted_in.site, opted_in.site_file
        )
    audio = harmless_audio(opted_in.site)
    assert [(e.start_s, e.end_s) for e in audio.ordinary] == [(0, 70), (161, 197), (203, 280)]
    assert [(e.start_s, e.end_s) for e in audio.false_alarms] == [(17, 23)]
    assert audio.unmarked == ["aa-4"]
