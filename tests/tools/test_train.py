"""These need PyTorch: install `earshot[train]`."""

import argparse
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

import tools.train
from edge.errors import EarshotError
from edge.recognise.bundle import read_bundle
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


def test_a_network_that_adopts_the_shipped_model_answers_as_it_does_even_in_training():
    import torch

    from tools.training.network import Network

    weights, features = read_bundle().weights, torch.randn(8, 100, 64, 3).cumsum(1) / 10 - 1
    network, expected = Network(12).adopt(weights, features), Exported(weights).logits
    network.training = False  # no dropout, while its layers normalise by the batch
    answer = network(features)[0, -1, :9].detach().numpy()
    assert answer == pytest.approx(expected(features[0].numpy()), abs=0.2)


def train(folder, *options):
    environment = os.environ | {"PYTHONPATH": ":".join(sys.path), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tools.train", "clips", "--work", "work", *options]
    subprocess.run(command, check=True, cwd=folder, env=environment)


def names_its_classes(path):
    model, rng = load_model(path), np.random.default_rng(1)
    heard = [np.resize(np.pad(make(rng), (1600, 16_000)), 9600) for make in MAKERS.values()]
    return [model.classify(Sound(x, x, 1600, 0, None, None)).label for x in heard] == list(MAKERS)


def test_a_folder_per_class_trains_a_model_which_resumes_and_can_be_taught_onward(tmp_path):
    rng = np.random.default_rng(0)
    for label, make in MAKERS.items():
        (tmp_path / "clips" / label).mkdir(parents=True)
        for number in range(20):
            soundfile.write(tmp_path / "clips" / label / f"{number}.flac", make(rng), 16_000)
    for name in ("a/own.model", "b/own.model"):
        train(tmp_path, "--examples", "2400", "--teachers", "2", "-o", name)
    assert (tmp_path / "a/own.model").read_bytes() == (tmp_path / "b/own.model").read_bytes()
    assert names_its_classes(tmp_path / "a/own.model")

    train(tmp_path, "--examples", "2400", "-o", start := tmp_path / "plain.model")
    assert names_its_classes(start)

    soundfile.write(tmp_path / "clips/other/new.flac", sounds.clap(rng), 16_000)
    train(tmp_path, "--examples", "2400", "--teachers", "2", "--start-from", start, "-o", "c.model")
    assert names_its_classes(tmp_path / "c.model")


@pytest.mark.parametrize(("name", "site"), [("shot-gmm", None), ("earshot", "High Street")])
def test_a_start_that_is_no_plain_network_is_refused_before_any_work(tmp_path, name, site):
    from tools.training.recipe import Recipe

    clips = [Clip(tmp_path, label, str(group)) for label in REQUIRED for group in range(50)]
    bundle = read_bundle(name)
    start = replace(bundle, manifest=replace(bundle.manifest, adapted_to=site))
    with pytest.raises(EarshotError, match="--start-from"):
        Recipe(clips, [], 1000, 0, 0, tmp_path, start).bundle("own", 1)
    assert not any(tmp_path.iterdir())


def test_too_few_recordings_are_refused_before_any_work(tmp_path):
    from tools.training.recipe import Recipe

    clips = [Clip(tmp_path, label, "one") for label in REQUIRED]
    with pytest.raises(EarshotError, match="too few recordings"):
        Recipe(clips, [], 1000, 0, 0, tmp_path).bundle("own", 1)
    assert not any(tmp_path.iterdir())


def test_a_noncommercial_start_needs_its_terms_accepted():
    tools.train.configure(parser := argparse.ArgumentParser())
    arguments = parser.parse_args(["clips", "-o", "own.model", "--start-from", "earshot"])
    with pytest.raises(EarshotError, match="non-commercial"):
        tools.train.train_network([], arguments)
