import csv
import subprocess

import numpy as np
import pytest
import soundfile

from edge.errors import EarshotError
from tools.training.gathering import gather

FILES = ["cry.wav", "more/cry [2].wav", "more/crié.wav"]


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True).strip()


@pytest.fixture
def gather_from(tmp_path, monkeypatch):
    """A folder stands in for GitHub, with a tone 3 s into each file of one repository."""
    (origin := tmp_path / "someone/sounds.git").joinpath("more").mkdir(parents=True)
    for number, name in enumerate([*FILES, "unlisted.wav"], 1):
        stereo = np.zeros((9 * 44100, 2))
        stereo[3 * 44100 : 4 * 44100, 1] = 0.1 * np.sin(np.arange(44100) * 0.1 * number)
        soundfile.write(origin / name, stereo, 44100)
    (config := tmp_path / "gitconfig").write_text(
        f'[url "file://{tmp_path}/"]\ninsteadOf = https://github.com/\n'
        "[uploadpack]\nallowFilter = true\n[user]\nname = Someone\nemail = someone@example.org\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    for words in ["init"], ["add", "."], ["commit", "-m", "Sounds"]:
        git(origin, *words)

    def gather_from(files):
        source = f"someone/sounds,{git(origin, 'rev-parse', 'HEAD')}"
        rows = "".join(f"{source},{file},scream,noncommercial\n" for file in files)
        (tmp_path / "list.csv").write_text("repository,commit,path,label,terms\n" + rows, "utf-8")
        gather(tmp_path / "list.csv", tmp_path / "out", tmp_path / "clones")
        return list(csv.DictReader((tmp_path / "out/manifest.csv").read_text().splitlines()))

    return gather_from


def test_a_listed_clip_is_cut_round_its_sound_and_keeps_its_terms(tmp_path, gather_from):
    [row] = gather_from(FILES[:1])
    clip, rate_hz = soundfile.read(tmp_path / "out" / row["file"])
    assert (row["terms"], rate_hz, len(clip)) == ("noncommercial", 16000, 4 * 16000)
    assert abs(np.argmax(np.abs(clip) > 0.05) / rate_hz - 0.5) < 0.01


def test_only_the_listed_files_are_fetched_and_in_one_request(tmp_path, gather_from):
    assert len(gather_from(FILES)) == len(FILES)
    clone = tmp_path / "clones/someone+sounds"
    assert len(list(clone.glob("objects/pack/*.pack"))) == 2  # the first has no files in it
    assert git(clone, "rev-list", "--objects", "--missing=print", "HEAD").count("?") == 1


def test_a_file_that_is_gone_is_named_and_a_later_run_goes_on(gather_from):
    with pytest.raises(EarshotError, match=r"someone/sounds no longer has gone\.wav"):
        gather_from([FILES[0], "gone.wav"])
    assert len(gather_from(FILES)) == len(FILES)
