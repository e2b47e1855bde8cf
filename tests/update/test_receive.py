import io
import itertools
import os

import pytest
from msgspec.structs import replace

from edge.cli import main
from edge.errors import EarshotError
from edge.recognise import bundle
from edge.recognise.model import load_model
from edge.update.push import Consent, read_limited, write_stick
from edge.update.receive import install, install_from_stick, roll_back
from edge.update.signatures import sign
from edge.update.store import ModelStore, site_model
from tests.rigs.models import Maker, tiny_model


@pytest.fixture
def maker(tmp_path):
    return Maker(tmp_path)


def push(maker, signed, **consent):
    return install(maker.site, signed, Consent(**consent))


def active(maker):
    return site_model(maker.site).name


def test_a_push_becomes_the_active_model_and_its_signer_is_recorded(maker):
    assert push(maker, maker.signed()) == active(maker) == "tiny 1000"
    [change] = ModelStore(maker.site.models.path).take_changes()
    assert "installed model tiny 1000" in change.text
    assert "signed by maker (SHA256:" in change.text


def test_a_model_too_slow_for_the_box_is_refused(maker, monkeypatch):
    monkeypatch.setattr("time.thread_time", itertools.count(step=0.6).__next__)
    with pytest.raises(EarshotError, match=r"too slow for this box: one window took 0\.6 s"):
        push(maker, maker.signed())


def test_rollback_goes_to_the_last_good_model_and_then_the_shipped_one(maker):
    for version in (1001, 1002, 1003):
        push(maker, maker.signed(version))
    assert len(list(maker.site.models.path.glob("*.model"))) == 2
    for name in ("tiny 1002", load_model().name):
        assert main(["model", "rollback", "--config", str(maker.site_file)]) == 0
        assert active(maker) == name
    with pytest.raises(EarshotError, match="nothing to roll back"):
        roll_back(maker.site.models)


def altered(maker, **fields):
    sound = bundle.read_bundle(tiny_model(path := maker.folder / "altered.model", 1001))
    bundle.write_bundle(path, replace(sound, manifest=replace(sound.manifest, **fields)))
    return sign(path.read_bytes(), maker.key)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda maker: tiny_model(maker.folder / "bare.model").read_bytes(), "not signed"),
        (lambda maker: Maker(maker.folder, "stranger").signed(1001), "is not in"),
        (lambda maker: sign(b"no zip", maker.key), "^damaged model"),
        (lambda maker: altered(maker, known_answer=[0.0, 9.0]), "known-answer"),
        (lambda maker: altered(maker, weights_sha256="0"), "checksum"),
        (lambda maker: maker.signed(999), "--allow-older"),
    ],
)
def test_a_bad_push_is_refused_with_its_cause_and_changes_nothing(maker, make, cause):
    push(maker, maker.signed())
    with pytest.raises(EarshotError, match=cause):
        push(maker, make(maker))
    assert active(maker) == "tiny 1000"
    assert ModelStore(maker.site.models.path).take_changes()[-1].text.startswith("refused")


def test_a_push_cut_off_at_any_byte_is_refused(maker, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # a thousand refusals are each recorded
    signed = maker.signed()
    for length in range(len(signed)):
        with pytest.raises(EarshotError, match=r"not signed|cut short"):
            push(maker, signed[:length])
    assert active(maker) == load_model().name


def test_an_oversized_push_is_refused_without_being_read():
    stream = io.BytesIO(bytes(2 * bundle.LARGEST_BYTES))
    with pytest.raises(EarshotError, match="MiB at most"):
        read_limited(stream)
    assert stream.tell() == bundle.LARGEST_BYTES + 1


def test_an_older_model_and_the_loss_of_an_adapted_one_each_need_their_flag(maker):
    push(maker, maker.signed(1001, adapted_to=maker.site.name))
    with pytest.raises(EarshotError, match="--replace-adapted"):
        push(maker, maker.signed(), allow_older=True)
    with pytest.raises(EarshotError, match="--allow-older"):
        push(maker, maker.signed(), replace_adapted=True)
    push(maker, maker.signed(), allow_older=True, replace_adapted=True)
    assert active(maker) == "tiny 1000"


def test_a_model_adapted_to_another_site_needs_its_flag(maker):
    with pytest.raises(EarshotError, match=r"High Street, not Earshot \(--other-site"):
        push(maker, signed := maker.signed(adapted_to="High Street"))
    assert push(maker, signed, other_site=True) == "tiny 1000"


def test_pushing_the_active_model_again_changes_nothing(maker):
    push(maker, signed := maker.signed(adapted_to=maker.site.name))
    before = ModelStore(maker.site.models.path).state()
    push(maker, signed)
    assert ModelStore(maker.site.models.path).state() == before


def test_a_power_cut_at_each_write_of_the_swap_leaves_a_whole_model(maker):
    push(maker, maker.signed())
    signed, found = maker.signed(1001), []
    for cut in itertools.count():
        if not (child := os.fork()):
            left = itertools.count(cut, -1)
            os.fsync = lambda _, left=left: next(left) or os._exit(1)
            os._exit(push(maker, signed) != "tiny 1001")
        finished = os.waitpid(child, 0)[1] == 0
        found.append(active(maker))
        if finished:
            break
    assert found == ["tiny 1000"] * 3 + ["tiny 1001"] * 2
    assert len(list(maker.site.models.path.iterdir())) == 3


def test_a_stick_is_acted_on_once_so_that_it_cannot_undo_a_rollback(maker, tmp_path):
    write_stick(tmp_path, maker.signed(), Consent())
    assert install_from_stick(maker.site, tmp_path) == "installed tiny 1000"
    roll_back(maker.site.models)
    assert "already" in install_from_stick(maker.site, tmp_path)
    assert active(maker) == load_model().name
    assert (tmp_path / "earshot/results.txt").read_text().endswith("Earshot: installed tiny 1000\n")


def test_a_refusal_is_written_on_the_stick_and_its_consent_is_honoured(maker, tmp_path):
    push(maker, maker.signed())
    write_stick(tmp_path, maker.signed(999), Consent())
    with pytest.raises(EarshotError):
        install_from_stick(maker.site, tmp_path)
    assert "refused: tiny 999 is older" in (tmp_path / "earshot/results.txt").read_text()
    write_stick(tmp_path, maker.signed(999), Consent(allow_older=True))
    assert install_from_stick(maker.site, tmp_path) == "installed tiny 999"


def test_a_push_deletes_no_bundle_that_someone_put_in_the_folder(maker):
    maker.site.models.path.mkdir()
    own = tiny_model(maker.site.models.path / "our-branch.model")
    push(maker, maker.signed())
    roll_back(maker.site.models)
    assert list(maker.site.models.path.glob("*.model")) == [own]
