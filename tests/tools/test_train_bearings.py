import argparse
from itertools import islice

import numpy as np
import pytest

from edge.locate.arrivals import CELLS
from edge.locate.network import COLUMNS
from edge.pipeline import Pipeline
from edge.recognise.model import Network, load_model
from tests.rigs.bearings import ONSET_S, dry, record, surveyed
from tools import train_bearings

torch = pytest.importorskip("torch")
train = pytest.importorskip("tools.bearings.fit")


@pytest.fixture(scope="module")
def examples():
    return list(islice(train.draw_examples([], [], np.random.default_rng(0)), 96))


def test_the_exported_network_computes_what_pytorch_does(examples):
    network = train.fit(examples, 1, np.random.default_rng(0))
    inputs = np.random.default_rng(0).random((CELLS, sum(COLUMNS)), np.float32)
    expected = network(torch.tensor(inputs)).detach().ravel().numpy()
    assert Network(train.export(network)).logits(inputs) == pytest.approx(expected, rel=1e-3)


def test_fitting_lowers_the_error(examples):
    def mean_error(epochs):
        weights = train.export(train.fit(examples, epochs, np.random.default_rng(0)))
        return np.log1p(train.errors_and_radii_deg(weights, examples)[0]).mean()

    assert mean_error(25) < mean_error(1) - 0.1


def test_a_bundle_with_a_new_network_gives_other_radii(tmp_path):
    train_bearings.configure(parser := argparse.ArgumentParser())
    words = ["--examples", "100", "--epochs", "1", "-o", str(tmp_path / "next.model")]
    train_bearings.run(parser.parse_args(words))
    samples = record(surveyed(), (ONSET_S, dry("gunshot"), (13, 5, 1.5)))

    def radius_deg(model):
        pipeline = Pipeline(surveyed(), model, rate_hz=48_000, channels=4)
        return (pipeline.process(samples) + pipeline.finish())[-1].bearing_error_deg

    shipped, trained = load_model(), load_model(tmp_path / "next.model")
    assert trained.manifest.version == shipped.manifest.version + 1
    assert radius_deg(shipped) < 1 < radius_deg(trained)
