from edge.cli import main
from tests.rigs.listener import RELAY, Running


def test_an_edit_takes_effect_and_a_bad_one_changes_nothing(tmp_path, capsys):
    with Running(tmp_path, RELAY) as box:
        reload, text = ["reload", "--config", str(box.site_file)], box.site_file.read_text()
        box.site_file.write_text(f'name = "High Street"\n{text}')
        assert main(reload) == 0
        box.site_file.write_text(f'nane = "Low Street"\n{text}')
        assert (main(reload), box.client.status().site) == (1, "High Street")
    assert "unknown key `nane`" in capsys.readouterr().err
