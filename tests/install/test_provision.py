import configparser
import subprocess
import sys
from contextlib import nullcontext

import pytest

from edge.cli import main
from edge.install.network import CONNECTION_FILE, TIME_FILE
from edge.install.provision import HOST_KEY, REPORT, Provisioner
from edge.site import load_site
from edge.site.edit import edit_site
from edge.site.paths import BOX_MODEL_KEYS
from edge.update.signatures import read_trusted_keys
from tests.rigs.models import Maker

CAMERA = '[[camera]]\nhost = "cam"\nusername = "u"\npassword_file = "camera.secret"\n'
NETWORK = """host_name = "High-Street"
address = "10.0.4.20/255.255.255.0"
gateway = "10.0.4.1"
dns = ["10.0.0.2", "10.0.0.3"]
time_servers = "ntp.bank.example"
"""


class Card:
    def __init__(self, root):
        self.root, self.boot = root, root / "boot/firmware"
        self.site_file = root / "var/lib/earshot/site.toml"
        for folder in (self.boot, self.site_file.parent, root / "etc/ssh"):
            folder.mkdir(parents=True)
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n127.0.1.1\traspberrypi\n")

    def start(self):
        self.remounts, self.commands = [], []
        Provisioner(self.root, lambda at: nullcontext(self.remounts.append(at)), self._run).run()
        return (self.boot / REPORT).read_text()

    def _run(self, *words, stdin=None):
        if words[0].endswith("/earshot"):
            main([*map(str, words[1:])])
        else:
            self.commands.append(" ".join(words))

    def settings(self, name):
        (parser := configparser.ConfigParser()).read(self.root / name)
        return parser


@pytest.fixture
def card(tmp_path):
    return Card(tmp_path)


def test_a_blank_card_gets_a_host_key_of_its_own_and_an_uncommissioned_site(card, tmp_path):
    report, other = card.start(), Card(tmp_path / "other").start()
    shown = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / HOST_KEY], text=True)
    assert shown.split()[1] in report
    assert shown.split()[1] not in other
    assert not load_site(card.site_file).commissioned


def test_a_site_from_notepad_is_taken_uncommissioned_and_its_password_leaves_the_card(card):
    text = f'\ufeff# ours\nname = "Café"\ncommissioned = true\n{CAMERA}'
    (card.boot / "site.toml.txt").write_text(text, newline="\r\n")
    (card.boot / "camera.secret").write_text("hush")
    card.start()
    site = load_site(card.site_file)
    assert (site.name, site.commissioned, site.journal.path.name) == ("Café", False, "events.db")
    assert site.cameras[0].password_file.stat().st_mode & 0o777 == 0o600
    assert {path.name for path in card.boot.iterdir()} == {REPORT, "site.toml.taken"}


def test_a_reboot_writes_nothing_and_keeps_the_commissioning(card):
    (card.boot / "site.toml").write_text(f'{CAMERA}[rules]\ntime_zone = "Asia/Tokyo"')
    (card.boot / "network.toml").write_text(NETWORK)
    card.start()
    edit_site(card.site_file, (), {"commissioned": True})
    card.start()
    card.start()
    assert card.remounts == card.commands == []
    assert load_site(card.site_file).commissioned


def test_the_system_takes_the_sites_time_zone(card):
    (card.root / "etc/localtime").symlink_to("/usr/share/zoneinfo/Europe/London")
    (card.boot / "site.toml").write_text('rules.time_zone = "asia/tokyo"')
    card.start()
    assert str((card.root / "etc/localtime").readlink()) == "/usr/share/zoneinfo/Asia/Tokyo"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_name_address_and_time_server_come_from_the_card(card, encoding):
    (card.boot / "network.toml.txt").write_text(NETWORK, encoding, newline="\r\n")
    assert "high-street, at 10.0.4.20/24" in card.start()
    assert dict(card.settings(CONNECTION_FILE)["ipv4"]) == {
        **{"method": "manual", "address1": "10.0.4.20/24"},
        **{"gateway": "10.0.4.1", "dns": "10.0.0.2;10.0.0.3;"},
    }
    assert (card.root / CONNECTION_FILE).stat().st_mode & 0o777 == 0o600  # or it is ignored
    assert card.settings(TIME_FILE)["Time"]["NTP"] == "ntp.bank.example"
    assert (card.root / "etc/hostname").read_text() == "high-street\n"
    assert (card.root / "etc/hosts").read_text().split()[2:] == ["127.0.1.1", "high-street"]
    assert "hostname high-street" in card.commands


@pytest.mark.parametrize(
    ("right", "wrong", "key"),
    [
        ("/255.255.255.0", "", "address"),
        ("4.20/", "4.0/", "address"),
        ("10.0.4.1", "10.0.5.1", "gateway"),
        ("High-Street", "High Street", "host_name"),
        ("10.0.0.3", "10.0.0.3\\n[ipv6]", "dns"),
        ("ntp.bank", "ntp://bank", "time_servers"),
        ("dns", "name_servers", "name_servers"),
    ],
)
def test_a_mistake_in_the_network_file_is_named_and_changes_nothing(card, right, wrong, key):
    (card.boot / "network.toml").write_text(NETWORK.replace(right, wrong))
    [line] = [line for line in card.start().splitlines() if "NOT TAKEN" in line]
    assert f"`{key}`" in line
    assert not (card.root / CONNECTION_FILE).exists()


def test_the_live_views_files_are_its_groups_and_other_secrets_are_not(card):
    text = '[view]\npassword_file = "view.secret"\n[mqtt]\nusername = "u"\npassword_file = "m"'
    for name, content in {"site.toml": text, "view.secret": "hush hush", "m": "hush"}.items():
        (card.boot / name).write_text(content)
    card.start()
    modes = [card.site_file.with_name(name).stat().st_mode & 0o777 for name in ("view.secret", "m")]
    assert modes == [0o640, 0o600]


def test_keys_follow_the_card_so_that_they_can_be_revoked(card, tmp_path):
    (card.boot / "model_keys").write_text(Maker(tmp_path).public.read_text(), "utf-16")
    assert "model_keys: maker (SHA256:" in card.start()
    (card.boot / "model_keys").write_text("")
    card.start()
    assert read_trusted_keys(tmp_path / "etc/earshot/model_keys") == {}


def test_bad_files_are_reported_and_hold_up_nothing_else(card, tmp_path):
    (card.boot / "site.toml").write_text("[relay]\nalarm_pn = 17")
    (card.boot / "model_keys").write_bytes(Maker(tmp_path).public.with_suffix("").read_bytes())
    (card.boot / "root_ssh_keys").write_text("my key")
    (card.boot / "ssh_keys.pub").write_bytes((tmp_path / "maker.key.pub").read_bytes())
    report = card.start()
    for words in ("alarm_pn", "this is a private key", "no OpenSSH public key", "maker (ED25519)"):
        assert words in report
    assert report.count("NOT TAKEN") == 3
    assert card.site_file.exists()


def test_what_runs_without_the_launcher_imports_no_numba():
    script = "import sys, edge.install.provision, edge.cli.serve; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_site_written_by_init_on_a_workstation_trusts_the_cards_model_keys(card):
    main(["init", "--config", str(card.boot / "site.toml")])
    card.start()
    assert load_site(card.site_file).models.keys_file == BOX_MODEL_KEYS
