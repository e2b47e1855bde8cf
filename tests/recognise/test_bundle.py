import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.recognise.bundle import SHIPPED_BEARINGS, Bundle, read_bundle, shipped, write_bundle
from edge.recognise.model import level_evidence, load_model
from edge.records import Sound

GOOD = read_bundle()


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_model_gives_its_known_answer(name):
    assert load_model(name).manifest.name == name


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"weights_sha256": "0" * 64}, "do not match their checksum"),
        ({"known_answer": [a + 1 for a in GOOD.manifest.known_answer]}, "known-answer test"),
        ({"labels": ["gunshot"]}, "known-answer test"),
        ({"windows_s": [60]}, "looks_s"),
        ({"threshold_offsets": {"scream": [(0.2, 1000)]}}, "caution"),
    ],
)
def test_a_wrong_manifest_is_refused(tmp_path, change, complaint):
    write_bundle(tmp_path / "m.model", Bundle(replace(GOOD.manifest, **change), GOOD.weights))
    with pytest.raises(EarshotError, match=complaint):
        load_model(tmp_path / "m.model")


@pytest.mark.parametrize("name", ["shot-gmm", "tiny"])
def test_a_bundle_that_the_first_release_wrote_gives_its_known_answer(name):
    manifest = load_model(Path(__file__).parents[1] / f"released/models/{name}.model").manifest
    assert (manifest.name, manifest.format) == (name, 1)
    assert all(manifest.thresholds_for(calibrated=True)[label] > 0 for label in manifest.labels)


def test_a_later_format_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.model", "w") as archive:
        archive.writestr("manifest.json", '{"format": 3}')
        archive.writestr("weights.tflite", "")
    with pytest.raises(EarshotError, match="model format 3; this release reads up to 2"):
        read_bundle(tmp_path / "m.model")


@given(share=st.floats(0, 0.9999), cut=st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(tmp_path_factory, share, cut):
    data, path = bytearray(shipped()["earshot"].read_bytes()), tmp_path_factory.mktemp("m") / "m"
    data[int(share * len(data))] ^= 0xFF
    path.write_bytes(data[: int(share * len(data))] if cut else data)
    try:
        bundle = read_bundle(path)
    except EarshotError as error:
        bundle = GOOD if "damaged model" in str(error) else None
    assert bundle == GOOD


def test_a_bundle_that_unpacks_to_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.model", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("weights.tflite", bytes(33 * 2**20))
    with pytest.raises(EarshotError, match="16 MiB at most"):
        load_model(tmp_path / "m.model")


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(EarshotError, match=r"no such model.*earshot"):
        load_model("nonesuch")


@given(level_db=st.floats(40, 160))
def test_level_evidence_runs_straight_between_its_points(level_db):
    curve = [(92.0, -7.0), (104.0, -3.5), (125.0, 9.0)]
    manifest = replace(GOOD.manifest, source_level_evidence={"gunshot": curve})
    evidence = level_evidence(manifest, Sound(None, None, 0, 0.0, None, level_db))
    assert evidence == pytest.approx([np.interp(level_db, *zip(*curve, strict=True)), *[0] * 8])


@pytest.mark.parametrize("bearings", [b"no network", GOOD.weights])
def test_a_bearing_network_that_would_not_run_is_refused(tmp_path, bearings):
    write_bundle(tmp_path / "m.model", replace(GOOD, bearings=bearings))
    with pytest.raises(EarshotError, match="does not run"):
        load_model(tmp_path / "m.model")


def test_a_new_bundle_carries_the_bearing_network(tmp_path):
    write_bundle(tmp_path / "m.model", Bundle(GOOD.manifest, GOOD.weights))
    assert load_model(tmp_path / "m.model").bearings == SHIPPED_BEARINGS.read_bytes()
