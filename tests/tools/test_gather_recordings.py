import csv
import subprocess

import numpy as np
import soundfile

from tools.training.gathering import gather


def test_a_listed_clip_is_cut_round_its_sound_and_keeps_its_terms(tmp_path):
    clone = tmp_path / "someone+sounds"
    subprocess.run(["git", "init", "-q", clone], check=True)
    stereo = np.zeros((9 * 44100, 2))
    stereo[3 * 44100 : 4 * 44100, 1] = 0.1 * np.sin(np.arange(44100) * 0.1)
    soundfile.write(clone / "cry.wav", stereo, 44100)
    subprocess.run(["git", "add", "cry.wav"], cwd=clone, check=True)
    tree = subprocess.check_output(["git", "write-tree"], cwd=clone, text=True).strip()
    listing = tmp_path / "list.csv"
    listing.write_text(
        f"repository,commit,path,label,terms\nsomeone/sounds,{tree},cry.wav,scream,noncommercial\n"
    )

    gather(listing, tmp_path / "out", tmp_path)

    [row] = csv.DictReader((tmp_path / "out/manifest.csv").read_text().splitlines())
    clip, rate_hz = soundfile.read(tmp_path / "out" / row["file"])
    assert (row["terms"], rate_hz, len(clip)) == ("noncommercial", 16000, 4 * 16000)
    assert abs(np.argmax(np.abs(clip) > 0.05) / rate_hz - 0.5) < 0.01
