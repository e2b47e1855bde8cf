import pickle

import numpy as np
import pytest

from edge.pipeline import Pipeline
from edge.recognise import novelty
from edge.recognise.loudness import hop_powers, loudest_dbfs
from edge.recognise.model import load_model
from edge.recognise.novelty import ENOUGH_HEARD, Novelty
from edge.records import Sound
from edge.simulate import sounds
from edge.site import Site


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def heard(make, rng, background_dbfs=-70.0):
    dry = 0.1 * np.pad(make(rng), (1600, 14_400))[:16_000]
    samples = (dry + rng.normal(0, 3e-4, len(dry))).astype(np.float32)
    return Sound(samples, samples, 1600, loudest_dbfs(hop_powers(samples)), background_dbfs, None)


def drone(rng):
    return sounds.peaked(sounds.noise(rng, 16_000, 2000))


def clicks(rng):
    """Noise of any colour, gone in 20 ms."""
    burst = sounds.noise(rng, 2000, sounds.spread(rng, 200, 6000))
    return sounds.peaked(burst * np.exp(-np.arange(2000) / 300))


def used_to(make, rng, count=60):
    site = Novelty()
    for _ in range(count):
        site.is_unusual(heard(make, rng))
    return site


def test_what_is_unusual_depends_on_the_site(rng):
    assert used_to(sounds.stamp, rng).is_unusual(heard(sounds.siren, rng))
    assert not used_to(sounds.siren, rng).is_unusual(heard(sounds.siren, rng))


def test_noise_that_goes_on_is_unusual_among_brief_noises_of_every_colour(rng):
    site = used_to(lambda rng: rng.choice([clicks, sounds.stamp, sounds.clap])(rng), rng, 200)
    assert site.is_unusual(heard(drone, rng))
    assert not site.is_unusual(heard(clicks, rng))


def test_more_of_the_same_is_seldom_flagged(rng):
    site = used_to(sounds.stamp, rng)
    assert sum(site.is_unusual(heard(sounds.stamp, rng)) for _ in range(200)) <= 4


def test_nothing_is_flagged_until_enough_has_been_heard(rng):
    assert not used_to(sounds.stamp, rng, ENOUGH_HEARD - 1).is_unusual(heard(sounds.siren, rng))


def test_a_sound_that_is_not_loud_is_not_flagged(rng):
    assert not used_to(sounds.stamp, rng).is_unusual(heard(sounds.siren, rng, background_dbfs=-35))


def test_faint_sounds_teach_nothing(rng):
    site = used_to(sounds.stamp, rng)
    for _ in range(50):
        site.is_unusual(heard(drone, rng, background_dbfs=-35))
    assert site.is_unusual(heard(drone, rng))


def test_a_new_machine_becomes_familiar_though_it_never_sounds_quite_the_same(rng):
    site = used_to(sounds.stamp, rng)
    flags = [site.is_unusual(heard(drone, rng)) for _ in range(30)]
    assert all(flags[:3])
    assert not any(flags[15:])


@pytest.mark.parametrize("length", [160, 700, 40_000])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_silence_or_a_stuck_signal_of_any_length_spoils_nothing(rng, length, value):
    site, samples = used_to(sounds.stamp, rng), np.full(1600 + length, value, np.float32)
    with np.errstate(all="raise", under="ignore"):
        site.is_unusual(Sound(samples, samples, 1600, -20.0, None, None))
    assert site.is_unusual(heard(sounds.siren, rng))


def test_a_sound_that_recurs_becomes_familiar(rng):
    site, siren = used_to(sounds.stamp, rng), heard(sounds.siren, rng)
    assert [site.is_unusual(siren) for _ in range(5)] == [True, True, True, False, False]


def test_memory_is_fixed_and_forgets_the_oldest(rng, monkeypatch):
    monkeypatch.setattr(novelty, "MEMORY", 50)
    site = used_to(sounds.siren, rng, 30)
    size = len(pickle.dumps(site))
    for _ in range(100):
        site.is_unusual(heard(sounds.stamp, rng))
    assert site.is_unusual(heard(sounds.siren, rng))
    assert len(pickle.dumps(site)) == size


def test_the_pipeline_flags_a_beep_among_stamps_and_does_not_alarm(rng):
    played = [sounds.stamp(rng) for _ in range(ENOUGH_HEARD + 20)] + [sounds.beep(rng)]
    stream = 0.05 * np.concatenate([np.pad(part, (16_000, 4000)) for part in played])
    stream = (stream + rng.normal(0, 1e-4, len(stream))).astype(np.float32)
    pipeline = Pipeline(Site(), load_model(), rate_hz=16_000, channels=1)
    events = pipeline.process(stream[:, None]) + pipeline.finish()
    beep_s = (len(stream) - len(played[-1]) - 4000) / 16_000
    beep = min(events, key=lambda event: abs(event.start_s - beep_s))
    assert (beep.unusual, beep.alarm) == (True, False)
