"""These need PyTorch: install `earshot[train]`."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge.errors import EarshotError
from edge.recognise.bundle import shipped
from edge.recognise.model import Network as Exported
from edge.recognise.model import load_model
from edge.records import Sound
from edge.simulate import sounds
from tools.training.corpus import REQUIRED, Clip

pytestmark = pytest.mark.slow
MAKERS = {"gunshot": sounds.gunshot, "scream": sounds.scream, "other": sounds.clatter}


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


def train(folder, *options):
    environment = os.environ | {"PYTHONPATH": ":".join(sys.path), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tools.train", "clips", "--work", "work", *options]
    subprocess.run(command, check=True, cwd=folder, env=environment)


def names_its_classes(path):
    model, rng = load_model(path), np.random.default_rng(1)
    heard = [np.resize(np.pad(make(rng), (1600, 16_000)), 9600) for make in MAKERS.values()]
    return [model.judge(Sound(x, x, 1600, 0, None, None)).label for x in heard] == list(MAKERS)


def test_a_folder_per_class_trains_a_model_which_resumes_and_can_be_taught_onward(tmp_path):
    rng = np.random.default_rng(0)
    for label, make in MAKERS.items():
        (tmp_path / "clips" / label).mkdir(parents=True)
        for number in range(20):
            soundfile.write(tmp_path / "clips" / label / f"{number}.flac", make(rng), 16_000)
    for name in ("a/own.model", "b/own.model"):
        train(tmp_path, "--examples", "2400", "-o", name)
    assert (tmp_path / "a/own.model").read_bytes() == (tmp_path / "b/own.model").read_bytes()
    assert names_its_classes(tmp_path / "a/own.model")

    (start,) = tmp_path.glob("work/*/weights-0.pt")
    soundfile.write(tmp_path / "clips/other/new.flac", sounds.clap(rng), 16_000)
    train(tmp_path, "--examples", "2400", "--teachers", "2", "--start-from", start, "-o", "c.model")
    assert names_its_classes(tmp_path / "c.model")


def test_a_start_that_is_no_network_is_refused_before_any_work(tmp_path):
    from tools.training.recipe import Recipe

    clips = [Clip(tmp_path, label, str(group)) for label in REQUIRED for group in range(50)]
    with pytest.raises(EarshotError, match="not a `weights"):
        Recipe(clips, [], 1000, 0, 0, tmp_path, shipped()["earshot"]).bundle("own", 1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("groups", "examples", "complaint"), [(1, 1000, "too few recordings"), (50, 30, "--examples")]
)
def test_too_little_is_refused_before_any_work(tmp_path, groups, examples, complaint):
    from tools.training.recipe import Recipe

    clips = [Clip(tmp_path, label, str(group)) for label in REQUIRED for group in range(groups)]
    with pytest.raises(EarshotError, match=complaint):
        Recipe(clips, [], examples, 0, 0, tmp_path).bundle("own", 1)
    assert not any(tmp_path.iterdir())
