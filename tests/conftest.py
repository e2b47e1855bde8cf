import csv
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """Manifest rows of the real recordings in $EARSHOT_CORPUS, with `file` as a full path."""
    if "EARSHOT_CORPUS" not in os.environ:
        pytest.skip("set EARSHOT_CORPUS to a corpus folder for the real-audio tests")
    folder = Path(os.environ["EARSHOT_CORPUS"])
    with (folder / "manifest.csv").open(encoding="utf-8") as file:
        return [{**row, "file": folder / row["file"]} for row in csv.DictReader(file)]


@pytest.fixture(scope="session", autouse=True)
def no_fetched_verifier(tmp_path_factory):
    """So that a developer's own does not change what the tests hear."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def yamnet():
    if "EARSHOT_VERIFIER" not in os.environ:
        pytest.skip("set EARSHOT_VERIFIER to YAMNet's file for the verifier's real tests")
    return os.environ["EARSHOT_VERIFIER"]
