import pytest

from edge.cli import main
from tests.rigs.journal import JournalRig, event

CRECHE = """
[sensor]
layout = "ambix"
position_m = [10, 1, 3]
[[zone]]
name = "Crèche"
corners_m = [[12, 0], [20, 8]]
no_alarm_on = ["scream"]
"""


@pytest.fixture
def what_if(tmp_path, capsys):
    box, placed = JournalRig(tmp_path, ""), {"position_m": (16, 4), "position_error_m": 1.0}
    with box.start() as writer:
        writer.publish(event(1, 10, "scream", threshold=0.85, **placed))
        writer.publish(event(2, 20, "scream", threshold=0.6))
        writer.publish(event(3, 30, "scream", threshold=0.92, alarm=False))
        writer.publish(event(4, 40, threshold=0.85, beyond_doubt=True))
        writer.publish(event(5, 50))  # as 0.1.0 stored it
    assert main(["mark", "aa-1", "false", "--config", str(box.site_file)]) == 0

    def run(rules="", more=""):
        text = box.site_file.read_text().replace("[rules]", f"[rules]\n{rules}")
        box.site_file.write_text(text + more)
        capsys.readouterr()
        assert main(["what-if", "--from", "2027-07-01", "--config", str(box.site_file)]) == 0
        *rows, summary, _ = capsys.readouterr().out.splitlines()
        return [" ".join(row.split()[2:4]) for row in rows], summary

    return run


@pytest.mark.parametrize(
    ("rules", "more", "changes"),
    [
        ("", "", []),
        ("sensitivity = { scream = -1, gunshot = -2 }", "", ["lost aa-1"]),
        ("sensitivity = { scream = 1 }", "", ["gained aa-3"]),
        ('open = { scream = "notify" }', "", ["lost aa-1", "lost aa-2"]),
        ("", CRECHE, ["lost aa-1"]),
    ],
)
def test_it_lists_the_alarms_that_a_change_would_lose_or_gain(what_if, rules, more, changes):
    assert what_if(rules, more)[0] == changes


def test_it_counts_them_by_their_marks(what_if):
    summary = "4 alarms. These settings would lose 1 (1 marked false, 0 marked true) and gain 0."
    assert what_if(more=CRECHE)[1].endswith(summary)
