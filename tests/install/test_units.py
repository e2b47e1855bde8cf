import subprocess
from pathlib import Path

import pytest

UNITS = sorted((Path(__file__).parents[2] / "systemd").glob("*.service"))


def test_systemd_understands_every_line(tmp_path):
    for unit in UNITS:  # the programs must exist
        text = unit.read_text().replace("/usr/local/bin/earshot", "/bin/true")
        (tmp_path / unit.name).write_text(text.replace("/opt/earshot/current/bin/", "/bin/true "))
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir()]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "unit", [u for u in UNITS if "User=" in u.read_text()], ids=lambda u: u.stem
)
def test_exposure_is_at_most_two_and_a_half(unit):
    classify = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    assert subprocess.run(classify, capture_output=True).returncode == 0
