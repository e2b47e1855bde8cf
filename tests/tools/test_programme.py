from collections import Counter

import numpy as np
import pytest
import soundfile

from tools.training.corpus import Clip
from tools.training.programme import programme


@pytest.fixture
def steady(tmp_path):
    soundfile.write(path := tmp_path / "steady.wav", np.sin(np.arange(8000)), 16_000)
    return path


def test_a_kind_with_many_recordings_does_not_crowd_out_the_others(steady):
    clips = [Clip(steady, "other", str(n), "laughter" if n < 990 else "siren") for n in range(1000)]
    kinds = Counter(clip.subclass for clip in programme(clips, 400, np.random.default_rng(0)))
    assert kinds.total() == 300
    assert kinds["siren"] > 45


def test_a_corpus_of_threats_alone_is_played(steady):
    clips = [Clip(steady, "gunshot", "one")]
    assert programme(clips, 100, np.random.default_rng(0)) == clips * 10
