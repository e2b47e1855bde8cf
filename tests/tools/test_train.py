"""These need PyTorch: install `earshot[train]`."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge.errors import EarshotError
from edge.recognise.model import Network as Exported
from edge.recognise.model import load_model
from edge.records import Sound
from edge.simulate import sounds
from tools.training.corpus import REQUIRED, Clip

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("hops", [12, 28, 100])
def test_the_exported_network_scores_as_the_trainer_does(hops):
    import torch

    from tools.training.network import Network

    torch.manual_seed(0)
    network, features = Network(12), torch.randn(8, 100, 64, 3) - 2
    for _ in range(30):  # settles the batch statistics
        network(features)
    exported = Exported(network.eval().export(temperature=2))
    expected = network(features[:1])[0, hops // 4 - 1, :9].detach().numpy() / 2
    assert exported.logits(features[0, :hops].numpy()) == pytest.approx(expected, abs=0.01)
    assert expected.std() > 0.03


def test_a_folder_per_class_trains_a_model_and_a_rerun_resumes(tmp_path):
    rng = np.random.default_rng(0)
    makers = {"gunshot": sounds.gunshot, "scream": sounds.scream, "other": sounds.clatter}
    for label, make in makers.items():
        (tmp_path / "clips" / label).mkdir(parents=True)
        for number in range(20):
            soundfile.write(tmp_path / "clips" / label / f"{number}.flac", make(rng), 16_000)
    options = ["clips", "--examples", "2400", "--teachers", "2", "--work", "work", "-o"]
    for name in ("a/own.model", "b/own.model"):
        command = [sys.executable, "-m", "tools.train", *options, name]
        environment = {"PYTHONPATH": ":".join(sys.path), "OMP_NUM_THREADS": "1"}
        subprocess.run(command, check=True, cwd=tmp_path, env=environment)
    assert (tmp_path / "a/own.model").read_bytes() == (tmp_path / "b/own.model").read_bytes()
    model = load_model(tmp_path / "a/own.model")
    for label, make in makers.items():
        heard = np.resize(np.pad(make(rng), (1600, 16_000)), 9600)
        assert model.judge(Sound(heard, heard, 1600, 0, None, None)).label == label


@pytest.mark.parametrize(
    ("groups", "examples", "complaint"), [(1, 1000, "too few recordings"), (50, 30, "--examples")]
)
def test_too_little_is_refused_before_any_work(tmp_path, groups, examples, complaint):
    from tools.training.recipe import Recipe

    clips = [Clip(tmp_path, label, str(group)) for label in REQUIRED for group in range(groups)]
    with pytest.raises(EarshotError, match=complaint):
        Recipe(clips, [], examples, 0, 0, tmp_path).bundle("own", 1)
    assert not any(tmp_path.iterdir())
