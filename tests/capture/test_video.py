import sys

import av
import numpy as np
import pytest

from edge.capture.files import Recording
from edge.capture.source import Gap
from edge.errors import EarshotError

RATE_HZ = 16_000


def tones(seconds, at_s, channels=1):
    """Each channel holds its own pitch for half a second."""
    samples = np.zeros((channels, seconds * RATE_HZ), np.float32)
    turns = np.outer(200 * np.arange(1, channels + 1), np.arange(RATE_HZ // 2)) / RATE_HZ
    samples[:, round(at_s * RATE_HZ) :][:, : RATE_HZ // 2] = 0.3 * np.cos(2 * np.pi * turns)
    return samples


def film(path, sound, codec="aac", *, stamp=lambda s: s, seconds=4, before=(), **options):
    """A black picture, and sound whose frames carry the timestamps that `stamp` gives.

    `before` holds the sound of any tracks that come before it.
    """
    sounds = [*before, sound] if sound is not None else []
    with av.open(path, "w", options=options) as file:
        seconds *= path.suffix not in (".m4a", ".aac", ".mp3")
        if seconds:
            coding = "flv" if path.suffix == ".flv" else "mpeg4"
            picture = file.add_stream(coding, rate=5, width=16, height=16)
        layouts = [{1: "mono", 4: "quad"}[len(each)] for each in sounds]
        layouts = [name.replace("quad", "4.0") if codec == "alac" else name for name in layouts]
        tracks = [file.add_stream(codec, rate=RATE_HZ, layout=layout) for layout in layouts]
        for index in range(seconds * 5):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            frame.pts = index
            file.mux(picture.encode(frame))
        for samples, track, layout in zip(sounds, tracks, layouts, strict=True):
            for start in range(0, samples.shape[1], 1024):
                part = samples[:, start : start + 1024].copy()
                frame = av.AudioFrame.from_ndarray(part, "fltp", layout)
                frame.sample_rate, frame.pts = RATE_HZ, round(stamp(start / RATE_HZ) * RATE_HZ)
                file.mux(track.encode(frame))
            file.mux(track.encode(None))
    return path


def play(path):
    """The samples, the time on the file's clock at which the tones begin, and the recording."""
    with Recording(path) as recording:
        blocks, times_s, now = [], [], 0
        for block in recording.blocks():
            if not isinstance(block, Gap):
                blocks.append(block)
                times_s.append((now + np.arange(len(block))) / RATE_HZ)
            now += block.frames if isinstance(block, Gap) else len(block)
    samples = np.concatenate(blocks)
    return samples, np.concatenate(times_s)[(samples[:, 0] > 0.15).argmax()], recording


@pytest.mark.parametrize(
    ("suffix", "codec", "channels"),
    [
        *((suffix, "aac", 4) for suffix in ("mp4", "mkv", "mov", "m4a")),
        ("mov", "pcm_s24le", 4),
        ("mkv", "pcm_s16le", 4),
        ("avi", "pcm_s16le", 4),
        ("avi", "pcm_u8", 1),
        ("avi", "pcm_mulaw", 1),
        ("mov", "pcm_alaw", 1),
    ],
)
def test_exports_keep_their_times_levels_and_channel_order(suffix, codec, channels, tmp_path):
    samples, onset_s, recording = play(film(tmp_path / f"a.{suffix}", tones(4, 2, channels), codec))
    pitches_hz = np.abs(np.fft.rfft(samples, axis=0)).argmax(axis=0) * RATE_HZ / len(samples)
    assert pitches_hz == pytest.approx([200, 400, 600, 800][:channels], abs=2)
    assert np.sqrt((samples**2).sum(axis=0) * 4 / RATE_HZ) == pytest.approx(0.3, rel=0.05)
    assert onset_s == pytest.approx(2, abs=0.005)
    assert (recording.damage, recording.gaps) == ([], [])


@pytest.mark.parametrize(
    ("stamp", "expected_s"),
    [
        (lambda time_s: time_s + 0.1, 8.1),
        (lambda time_s: time_s + 1.5 * (time_s > 3), 9.5),
        (lambda time_s: time_s * 1.02, 8.16),
        (lambda time_s: time_s * 0.98, 7.84),
    ],
    ids=["late start", "dropout", "slow clock", "fast clock"],
)
def test_times_follow_the_timestamps(stamp, expected_s, tmp_path):
    samples, onset_s, _ = play(film(tmp_path / "a.mkv", tones(9, 8), "pcm_s16le", stamp=stamp))
    assert onset_s == pytest.approx(expected_s, abs=0.07)
    assert len(samples) == 9 * RATE_HZ


def test_jitter_and_a_picture_that_outlasts_the_sound_are_no_damage(tmp_path):
    path = film(
        tmp_path / "a.mkv",
        tones(4, 2),
        "pcm_s16le",
        stamp=lambda s: s + 0.06 * np.sin(9 * s) ** 2,
        seconds=9,
    )
    recording = play(path)[2]
    assert (recording.damage, recording.account) == ([], "4.0 s of sound were heard in 9.0 s")
    assert recording.notes == ["5.0 s of its 9.0 s have no sound, from 4.0 to 9.0 s"]


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "aac"), ("mpg", "mp2"), ("flv", "aac")])
def test_sound_that_starts_late_is_found_at_its_time(suffix, codec, tmp_path):
    path = film(tmp_path / f"a.{suffix}", tones(4, 2), codec, stamp=lambda s: s + 100, seconds=104)
    _, onset_s, recording = play(path)
    assert onset_s == pytest.approx(102, abs=0.1)
    assert "have no sound, from 0.0 to" in recording.notes[0]


@pytest.mark.parametrize(
    ("suffix", "codec", "channels"), [("ogg", "flac", 1), ("caf", "alac", 4), ("wv", "wavpack", 4)]
)
def test_what_libsndfile_declines_is_read(suffix, codec, channels, tmp_path):
    path = film(tmp_path / f"a.{suffix}", tones(4, 2, channels), codec, seconds=0)
    samples, onset_s, recording = play(path)
    assert (samples.shape[1], recording.damage) == (channels, [])
    assert onset_s == pytest.approx(2, abs=0.005)


def test_the_track_with_the_sound_is_chosen_and_named(tmp_path):
    path = film(tmp_path / "a.mkv", tones(4, 2), "pcm_s16le", before=[tones(4, 1) / 100])
    _, onset_s, recording = play(path)
    assert (round(onset_s), recording.account[-12:]) == (2, "track 2 of 2")
    with pytest.raises(EarshotError, match="no track 3"):
        Recording(path, 3)


@pytest.mark.parametrize(
    ("suffix", "options"), [("mkv", {}), ("avi", {}), ("mov", {"movflags": "faststart"})]
)
def test_a_cut_export_is_read_as_far_as_it_goes(suffix, options, tmp_path):
    path = film(tmp_path / f"a.{suffix}", tones(4, 1), "pcm_s16le", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    _, onset_s, recording = play(path)
    assert onset_s == pytest.approx(1, abs=0.005)
    assert recording.damage[0].startswith("truncated")


@pytest.mark.parametrize(
    ("suffix", "codec", "options"), [("aac", "aac", {}), ("mp3", "mp3", {"write_xing": "0"})]
)
def test_a_length_that_is_only_guessed_is_no_sign_of_a_cut(suffix, codec, options, tmp_path):
    assert play(film(tmp_path / f"a.{suffix}", tones(4, 3), codec, **options))[2].damage == []


def test_a_video_with_no_sound_says_so(tmp_path):
    with pytest.raises(EarshotError, match="this video has no sound"):
        Recording(film(tmp_path / "a.mp4", None))


def test_a_playlist_is_not_followed_to_other_files(tmp_path):
    film(tmp_path / "a.mkv", tones(4, 1))
    (tmp_path / "b.mp4").write_text("ffconcat version 1.0\nfile a.mkv\n")
    with pytest.raises(EarshotError, match="not a recording"):
        Recording(tmp_path / "b.mp4")


def test_a_plain_install_is_told_which_extra_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "edge.capture.video", None)
    with pytest.raises(EarshotError, match=r"earshot\[video\]"):
        Recording(film(tmp_path / "a.mp4", tones(4, 1)))
