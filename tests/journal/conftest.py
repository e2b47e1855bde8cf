import pytest

from tests.rigs.journal import JournalRig


@pytest.fixture
def box(tmp_path):
    return JournalRig(tmp_path)


@pytest.fixture
def opted_in(tmp_path):
    return JournalRig(tmp_path, "keep_incident_audio = true\nmax_mib = 8\n")
