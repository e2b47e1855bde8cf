import io

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge import adaptation
from edge.analysis import events_in
from edge.cli import main
from edge.errors import EarshotError
from edge.journal.store import Store
from edge.recognise.bundle import THREAT_EXAMPLES, read_bundle
from edge.recognise.model import Model, load_model, probe_sound
from edge.records import Sound, eased
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.site import Site
from edge.site.edit import edit_site
from edge.update.signatures import signing_key
from tests.rigs.models import Maker
from tests.test_classifier import hearing


def record(path, dry_sounds, seed):
    """Each from another place in one hall."""
    rng, slots = np.random.default_rng(seed), [np.zeros(64_000)]
    for dry in dry_sounds:
        room = Hall().response(rng.uniform((7, 2, 1), (13, 6, 1.6)), (10, 1, 3), 16_000, rng)[:, 0]
        slots.append(np.fft.irfft(np.fft.rfft(dry, 48_000) * np.fft.rfft(room, 48_000)))
    samples = np.concatenate(slots) / 10
    soundfile.write(path, samples + rng.normal(0, 1e-4, len(samples)), 16_000, "FLOAT")
    return path


def alarms(path, model, label):
    events = events_in(path, Site(), model)
    return len({(e.start_s - 3.9) // 3 for e in events if e.alarm and e.label == label})


def surest_scream(rng):
    model = load_model()

    def score(dry):
        samples = np.pad(dry, (1600, 16_000))[:16_000] + rng.normal(0, 1e-3, 16_000).astype("f4")
        return model.classify(Sound(samples, samples, 1600, -15.0, -60.0, None)).scores["scream"]

    return max((sounds.scream(rng) for _ in range(8)), key=score)


def adapt(maker, *words):
    return main(["model", "adapt", "--config", str(maker.site_file), *map(str, words)])


@pytest.fixture
def maker(tmp_path):
    maker = Maker(tmp_path)
    maker.site = edit_site(maker.site_file, (), {"name": "High Street"})
    return maker


def test_a_site_that_keeps_the_default_name_is_refused(tmp_path, capsys):
    assert adapt(Maker(tmp_path), "--harmless", tmp_path, "-o", tmp_path / "x.model")
    assert "give the site a `name`" in capsys.readouterr().err


def test_what_the_verifier_would_rescue_counts_as_an_alarm():
    bundle, sound = read_bundle(), probe_sound()
    scores = Model(bundle).classify(sound).scores
    just_short = {label: eased(scores[label], -2) for label in ("gunshot", "scream")}
    manifest = replace(bundle.manifest, thresholds=just_short, threshold_offsets={})
    model = Model(replace(bundle, manifest=manifest))
    assert [adaptation.alarms_in([sound], model, v) for v in (None, hearing("gunshot"))] == [0, 1]


def test_one_false_alarm_is_unlearnt_and_other_screams_still_alarm(tmp_path, maker):
    rng, parent = np.random.default_rng(4), load_model()
    nuisance, screams = surest_scream(rng), [sounds.scream(rng) for _ in range(10)]
    once, output = record(tmp_path / "once.wav", [nuisance], seed=0), tmp_path / "own.model"
    assert not adapt(maker, "--harmless", once, "-o", output, "--key", tmp_path / "maker.key")
    child = load_model(output)
    assert (child.manifest.adapted_to, child.manifest.parent) == (maker.site.name, parent.name)
    assert signing_key(output.read_bytes()) == maker.key.public_key()
    again = record(tmp_path / "again.wav", [nuisance] * 8, seed=1)
    assert alarms(again, child, "scream") <= 2 < 6 <= alarms(again, parent, "scream")
    others = record(tmp_path / "others.wav", screams, seed=2)
    assert alarms(others, child, "scream") >= alarms(others, parent, "scream") - 1


def test_a_model_that_would_miss_more_threats_is_refused():
    parent, rng = read_bundle(extras=True), np.random.default_rng(0)
    samples = np.pad(surest_scream(rng), (1600, 16_000))[:16_000] + np.float32(1e-4)
    sound = Sound(samples, samples, 1600, -15.0, -80.0, None)
    examples = dict(np.load(io.BytesIO(parent.extras[THREAT_EXAMPLES])))
    examples["scream"][-200:] = Model(parent).outputs(sound)  # such screams are now common
    np.savez(file := io.BytesIO(), **examples)
    with pytest.raises(EarshotError, match=r"would miss more threats \(screams"):
        adaptation.adapt(
            replace(parent, extras={THREAT_EXAMPLES: file.getvalue()}), [sound], "", None
        )


@pytest.mark.parametrize(
    ("model", "complaint"), [("shot-gmm", "cannot be adapted"), ("earshot", "comes near an alarm")]
)
def test_what_cannot_or_need_not_be_adapted_says_so(tmp_path, maker, capsys, model, complaint):
    quiet = record(tmp_path / "quiet.wav", [], seed=0)
    assert adapt(maker, "--harmless", quiet, "--model", model, "-o", tmp_path / "x.model")
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-o maker.key", "maker.key exists"),
        ("-o missing/x.model", "cannot write there"),
        ("-o x.model --key maker.key.pub", "not a private key"),
        ("-o x.model --harmless empty", "no recording is in empty"),
        ("-o x.model", "the journal has no harmless audio"),
    ],
)
def test_a_slip_is_named_before_any_work(tmp_path, maker, capsys, monkeypatch, words, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    edit_site(maker.site_file, ("journal",), {"path": "events.db"})
    Store(tmp_path / "events.db").close()
    assert adapt(maker, *words.split())
    assert complaint in capsys.readouterr().err
