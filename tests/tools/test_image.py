from tools.appliance.image import NO_SWAP_FILE, make_appliance
from tools.appliance.kit import PROJECT

STOCK = {
    "boot/firmware/cmdline.txt": "rootwait resize\n",
    "boot/firmware/config.txt": "[cm4]\notg_mode=1\n",
    "etc/shadow": "pi:secret:1\n",
    "etc/ssh/sshd_config.d/rename_user.conf": "",
    "etc/systemd/system/ssh.service": "[Install]\nWantedBy=multi-user.target\n",
}


def test_the_image_has_no_swap_keeps_utc_and_charges_only_a_pi_5s_clock_battery(tmp_path):
    for name, text in STOCK.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "etc/localtime").symlink_to("/usr/share/zoneinfo/Europe/London")
    make_appliance(PROJECT, tmp_path, "0ea25707")
    assert (tmp_path / NO_SWAP_FILE).read_text().split() == ["[Main]", "Mechanism=none"]
    assert "systemd.zram=0" in (tmp_path / "boot/firmware/cmdline.txt").read_text()
    assert (tmp_path / "etc/localtime").readlink().name == "UTC"
    settings = (tmp_path / "boot/firmware/config.txt").read_text().split()
    assert settings[2:] == ["[board-type=0x17]", "dtparam=rtc_bbat_vchg=3000000", "[all]"]
