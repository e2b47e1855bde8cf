import json

import msgspec
import pytest

from edge.cli import main
from tests.rigs.building import BOXES_M, heard

DOOR_M = (17.0, 3.0, 0.6)
CONTRACT = {"start_s", "decided_s", "label", "score", "alarm", "azimuth_deg", "elevation_deg"}


@pytest.fixture
def hub(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    boxes = [f'[[box]]\nname = "{name}"\nposition_m = {list(at)}\n' for name, at in BOXES_M.items()]
    (tmp_path / "hub.toml").write_text('[journal]\npath = "events.db"\n' + "".join(boxes))
    for name in BOXES_M:
        fields = msgspec.to_builtins(heard(name, 1, DOOR_M))
        line = json.dumps({key: fields[key] for key in CONTRACT})
        (tmp_path / f"{name}.json").write_text(f"{line}\r\n\r\n", encoding="utf-8-sig")

    def run(*inputs):
        status = main(["hub", "--config", "hub.toml", "--json", *(f"--input={i}" for i in inputs)])
        return status, *capsys.readouterr()

    return run


def test_it_merges_recordings_and_touches_no_output(hub, tmp_path):
    status, out, _ = hub("north=north.json", "south=south.json")
    [event] = map(json.loads, out.splitlines())
    assert (status, event["heard_by"]) == (0, ["south", "north"])
    assert event["position_m"] == pytest.approx([17, 3], abs=0.05)
    assert not (tmp_path / "events.db").exists()


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        (["east=north.json"], "one of south, north, west"),
        (["north=north.json", "north=south.json"], "names north twice"),
        (["north=lost.json"], "lost.json: No such file"),
        (["north=hub.toml"], "line 1 is no event"),
    ],
)
def test_a_wrong_input_is_named(hub, inputs, complaint):
    status, out, error = hub(*inputs)
    assert (status, out) == (1, "")
    assert complaint in error
