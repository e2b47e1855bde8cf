import numpy as np
import pytest
import soundfile

from edge.errors import EarshotError
from tools.training.acoustics import background, measured_rooms
from tools.training.corpus import Clip, describe_sources, is_noncommercial, read_corpus


def write(path, rate_hz=44_100, channels=2):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(0).uniform(-0.1, 0.1, (rate_hz, channels)), rate_hz)


def test_a_folder_per_class_is_read_in_any_format(tmp_path):
    for name in ("Gunshot/a.WAV", "scream/deep/b.flac", "other/c.mp3", "other/d.ogg"):
        write(tmp_path / name)
    (tmp_path / "other/notes.txt").write_text("not a sound")
    (tmp_path / "other/._d.ogg").write_text("left by a Mac")
    clips = read_corpus([tmp_path])
    assert [clip.label for clip in clips] == ["gunshot", "other", "other", "scream"]
    assert [len(clip.samples) for clip in clips] == pytest.approx([16_000] * 4, rel=0.1)


def test_evaluation_and_test_clips_are_never_for_training(tmp_path):
    rows = ["a.wav,scream,train,open", "b.wav,scream,train,evaluation", "c.wav,scream,test,open"]
    text = "\r\n".join(["file,label,split,terms", *rows, ",,,", ""])
    (tmp_path / "manifest.csv").write_text(text, encoding="utf-8-sig")
    assert [clip.path.name for clip in read_corpus([tmp_path])] == ["a.wav"]


def test_an_unknown_class_is_named(tmp_path):
    write(tmp_path / "guns/a.wav")
    with pytest.raises(EarshotError, match="guns: not a class"):
        read_corpus([tmp_path])


def test_a_file_that_is_not_audio_is_named(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/a.wav").write_text("words")
    with pytest.raises(EarshotError, match=r"a\.wav: not readable"):
        _ = read_corpus([tmp_path])[0].samples


def test_a_file_in_another_format_is_not_left_out_in_silence(tmp_path, caplog):
    write(tmp_path / "other/a.wav")
    (tmp_path / "other/memo.m4a").touch()
    assert len(read_corpus([tmp_path])) == 1
    assert "memo.m4a" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding", "complaint"),
    [
        ("file,label\ncafé.wav,scream", "cp1252", "UTF-8"),
        ("file,label\na.wav,scream", "utf-16", "UTF-8"),
        ("file;label\na.wav;scream", "utf-8", "columns file,label"),
        ("file,label,terms\na.wav,scream,Evaluation", "utf-8", "line 2: `terms`"),
        ("file,label,held_out\na.wav,scream,maybe", "utf-8", "line 2: `held_out`"),
    ],
)
def test_a_manifest_that_cannot_be_used_says_why(tmp_path, text, encoding, complaint):
    (tmp_path / "manifest.csv").write_text(text, encoding)
    with pytest.raises(EarshotError, match=complaint):
        read_corpus([tmp_path])


def test_a_room_that_is_not_ambisonic_is_named(tmp_path):
    write(tmp_path / "a.wav")
    (tmp_path / "manifest.csv").write_text("file,split,azimuth_deg,elevation_deg\na.wav,train,0,0")
    with pytest.raises(EarshotError, match=r"a\.wav: needs four channels"):
        measured_rooms(tmp_path)


def test_a_background_with_digital_silence_in_it_is_usable(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.pad([0.5], 99_999), 16_000)
    clips = [Clip(tmp_path / "a.wav", "background", "a")]
    assert np.isfinite(background(clips, 1000, np.random.default_rng(0))).all()


def test_a_model_keeps_the_sources_of_the_one_it_began_from(tmp_path):
    clip = Clip(tmp_path, "other", "a")
    older = describe_sources([clip, Clip(tmp_path, "other", "b", terms="noncommercial")])
    assert describe_sources([clip, clip], older) == [
        "own recordings (noncommercial, 1 clips)",
        "own recordings (open, 2 clips)",
    ]
    assert (is_noncommercial(older), is_noncommercial(older[1:])) == (True, False)
