import argparse

import numpy as np
import pytest
import soundfile
from scipy.special import logsumexp
from scipy.stats import norm

from edge.errors import EarshotError
from edge.pipeline import Pipeline
from edge.recognise.model import Network, load_model
from edge.simulate import sounds
from edge.site import Site
from edge.site.sensor import Sensor
from tools import shot_experiments
from tools.papers import protocol
from tools.papers.machines import Machines
from tools.papers.mixture import fit_mixture
from tools.papers.recipes import fit_detector
from tools.papers.shot_detector import WeaponTree
from tools.training.corpus import read_corpus

MAKERS = {
    "gunshot": sounds.gunshot, "explosion": sounds.stamp, "scream": sounds.scream,
    "other": sounds.clatter, "background": lambda rng: rng.normal(0, 0.1, 32_000),
}  # fmt: skip


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def short_sequences(monkeypatch):
    monkeypatch.setattr(protocol, "SEQUENCE", 5 * 16_000)


def blobs(rng, centres, count):
    return rng.normal(np.repeat(centres, count, axis=0)).astype(np.float32)


def write_corpus(folder, count, rng):
    for label, make in MAKERS.items():
        (folder / label).mkdir()
        for number in range(count):
            soundfile.write(folder / label / f"{number}.wav", make(rng), 16_000)
    return read_corpus([folder])


def test_the_exported_machines_score_as_the_trainer_does(rng):
    centres, classes = rng.normal(3, 0.6, (7, 55)), np.repeat(range(7), 40)
    machines, unheard = Machines(blobs(rng, centres, 40), classes), blobs(rng, centres, 40)
    machines.calibrate(unheard, classes)
    unheard[0] *= 100
    exported = Network(machines.export())
    logits = np.array([exported.logits(row) for row in unheard])
    assert logits == pytest.approx(machines.logits(unheard), rel=1e-3, abs=1e-3)
    assert np.mean(logits.argmax(axis=1) == classes) > 0.85


def test_the_exported_mixtures_score_as_the_trainer_does(rng):
    centres = rng.normal(0, 3, (4, 3, 33))
    shots = [(f"gun {n}", blobs(rng, centres[n], 16)) for n in (1, 2, 3) for _ in range(10)]
    detector = fit_detector([blobs(rng, centres[0], 200)], shots)
    exported = Network(detector.export(gain=0.5, prior=-2))
    for kind, length in [(0, 48), (1, 1), (2, 7), (3, 48)]:
        window = blobs(rng, centres[kind], 16)[:length]
        ratio = detector.log_ratio(window)
        assert exported.logits(window) == pytest.approx([0.5 * ratio - 2, 0], rel=1e-3, abs=1e-3)
        assert (ratio > 0) == (kind > 0)


@pytest.mark.parametrize("size", [1, 2, 8])
def test_bic_finds_the_true_number_of_gaussians(rng, size):
    centres = 12.0 * np.outer(np.arange(size), [1, 0, 0])
    means = fit_mixture(blobs(rng, centres, 400)).means
    assert means[means[:, 0].argsort()] == pytest.approx(centres, abs=0.25)


def test_likelihoods_are_those_of_a_gaussian_mixture(rng):
    points = blobs(rng, rng.normal(0, 3, (4, 5)), 200)
    mixture = fit_mixture(points)
    each = norm.logpdf(points[:, None], mixture.means, np.sqrt(mixture.variances)).sum(axis=2)
    expected = logsumexp(each, axis=1, b=mixture.weights)
    assert mixture.log_likelihoods(points) == pytest.approx(expected, abs=1e-3)


def test_weapons_that_sound_alike_are_merged(rng):
    small, rapid, large = rng.normal(0, 2, (3, 1, 33))
    alike = {
        "pistol": small,
        "rifle": small,
        "submachine": rapid,
        "grenade": large,
        "cannon": large,
    }
    tree = WeaponTree((name, blobs(rng, alike[name], 50)) for name in [*alike] * 4)
    assert sorted(tree.subclasses) == [["cannon", "grenade"], ["pistol", "rifle"], ["submachine"]]


def test_misses_count_by_shot_and_false_detections_by_audible_window(rng):
    place = rng.normal(size=160_000).astype("f4") * (np.arange(160_000) < 128_000)
    sequence = protocol.hide(place[:3200], place, 33_000, 10)
    assert np.flatnonzero(sequence.holds_shot).tolist() == [7, 8, 9]
    assert sequence.frames[210:220, 0].mean() == pytest.approx(10, abs=1)
    assert protocol.tally(np.ones(39, bool), sequence) == (0, 28, 31)
    assert protocol.tally(np.arange(39) == 6, sequence) == (1, 1, 31)


@pytest.mark.usefixtures("short_sequences")
def test_a_shot_is_never_taught_by_its_own_recording(tmp_path, rng):
    clips = write_corpus(tmp_path, 3, rng)
    for clip in clips:
        clip.group = clip.path.stem
    trial = protocol.Protocol(clips, 6, rng)
    for shot in trial.shots:
        groups = [trial.shots[n].group for n in trial.teachers(shot, trial.tree.weapons)]
        assert sorted(groups) == sorted(2 * list({"0", "1", "2"} - {shot.group}))


@pytest.mark.usefixtures("short_sequences")
def test_one_command_reruns_both_experiments(tmp_path, rng, capsys):
    write_corpus(tmp_path, 3, rng)
    figure = tmp_path / "figure.png"
    shot_experiments.run(argparse.Namespace(corpora=[tmp_path], output=figure, shots=6, seed=0))
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| 20 dB")]
    assert [row.split(" | ")[1].split(" / ")[0] for row in rows] == ["0.0"] * 3  # none missed
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_the_experiments_say_what_a_corpus_lacks(tmp_path, rng):
    clips = [clip for clip in write_corpus(tmp_path, 2, rng) if clip.label != "background"]
    with pytest.raises(EarshotError, match="need a `background`"):
        protocol.Protocol(clips, 4, rng)


@pytest.mark.parametrize("name", ["bank-hall", "shot-gmm"])
@pytest.mark.parametrize(("make", "gain"), [(sounds.gunshot, 1), (sounds.speech, 0.01)])
def test_a_shipped_model_alarms_at_a_shot_and_not_at_talk(rng, name, make, gain):
    stream = gain * np.pad(make(rng), (64_000, 16_000))
    stream = (stream + rng.normal(0, 3e-4, len(stream))).astype(np.float32)
    site = Site(sensor=Sensor(channels=1, full_scale_db_spl=135.0))  # the shot is 124 dB at 1 m
    pipeline = Pipeline(site, load_model(name), rate_hz=16_000, channels=1)
    events = pipeline.process(stream[:, None]) + pipeline.finish()
    assert events
    assert {e.label for e in events if e.alarm} == ({"gunshot"} if gain == 1 else set())
