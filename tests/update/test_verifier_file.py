import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

from edge.cli import main
from edge.recognise.bundle import read_bundle
from edge.simulate.sounds import gunshot
from edge.update import verifier_file

STAND_IN = read_bundle("shot-gmm").weights  # it loads in LiteRT, but does not take samples


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """The address of a folder with the stand-in, its archive, and an error page."""
    monkeypatch.setattr(verifier_file, "SHA256", hashlib.sha256(STAND_IN).hexdigest())
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1.tflite").write_bytes(STAND_IN)
    (tmp_path / "login.html").write_text("<html>Sign in</html>")
    with tarfile.open("download", "w:gz") as archive:
        archive.add("1.tflite")
    soundfile.write("shot.wav", np.pad(gunshot(np.random.default_rng(0)), 8000) / 2, 16_000)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("source", ["{}/download", "download", "1.tflite"])
def test_it_is_fetched_from_an_address_an_archive_or_a_file(publisher, source):
    assert main(["model", "fetch", source.format(publisher)]) == 0
    assert verifier_file.fetched_path().read_bytes() == STAND_IN
    assert verifier_file.choose_verifier().name == "yamnet 1"
    assert verifier_file.choose_verifier("none") is None


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{}/login.html", "SHA-256 differs"),
        ("{}/gone", "cannot download"),
        ("gone", "No such file"),
    ],
)
def test_anything_else_is_refused_and_the_old_one_kept(publisher, source, cause, capsys):
    main(["model", "fetch", "1.tflite"])
    assert main(["model", "fetch", source.format(publisher)]) == 1
    assert cause in capsys.readouterr().err
    assert verifier_file.fetched_path().read_bytes() == STAND_IN


@pytest.mark.parametrize(
    ("stored", "said"), [(None, "earshot model fetch"), (b"damaged", "without the verifier")]
)
def test_analysis_goes_on_without_it_and_says_so(publisher, stored, said, capsys, caplog):
    if stored:
        main(["model", "fetch", "1.tflite"])
        verifier_file.fetched_path().write_bytes(stored)
        capsys.readouterr()
    assert main(["analyze", "shot.wav", "--json"]) == 0
    event = json.loads(io.StringIO(capsys.readouterr().out).readline())
    assert (event["label"], event["verifier"]) == ("gunshot", None)
    assert said in caplog.text
