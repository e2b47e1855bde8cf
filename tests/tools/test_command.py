import argparse

import pytest

from tools import evaluate, quiet_week, train


@pytest.mark.parametrize(
    ("tool", "option"),
    [
        (train, "--seed=-1"),
        (train, "--examples=30"),
        (evaluate, "--sounds=0"),
        (quiet_week, "--days=0"),
    ],
)
def test_a_count_too_small_to_mean_anything_is_refused(tool, option, capsys):
    tool.configure(parser := argparse.ArgumentParser())
    with pytest.raises(SystemExit):
        parser.parse_args(["corpus", option])
    assert f"{option.split('=')[0]}: must be" in capsys.readouterr().err
