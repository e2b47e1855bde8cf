"""The installer's order of steps, in a mount namespace, with a toy release and a mock systemd.

tests/end_to_end/test_appliance.py has the real ones.
"""

import itertools
import shutil
import subprocess

import pytest

from tools.appliance.kit import INSTALLER, PROJECT, seal

pytestmark = pytest.mark.slow
OWN_FOLDERS = ("opt", "etc", "usr/local/bin", "var/lib", "run", "boot")
MOCKS = {
    "dpkg": "echo arm64",
    "dpkg-query": "echo installed",
    "systemctl": '[ "$*" != "restart earshot.service" ] || earshot run > /run/running',
    **dict.fromkeys(("udevadm", "systemd-sysusers", "systemd-tmpfiles", "sync"), ":"),
    **{name: f'{shutil.which(name)} "$@"' for name in ("ln", "mv", "rm", "cp", "nice", "touch")},
}
MORTAL = 'echo >> /run/calls; [ $(wc -l < /run/calls) != "$CUT" ] || kill -9 0'
TOY_PIP = """
import pathlib, site
(folder := pathlib.Path(site.getsitepackages()[0], "edge/install")).mkdir(parents=True)
(folder / "precompile.py").write_text({precompile!r})
"""


class InstalledBox:
    def __init__(self, folder):
        self.folder = folder
        for name in (*OWN_FOLDERS, "mocks", "run/systemd/system", "var/lib/earshot"):
            (folder / name).mkdir(parents=True)
        (folder / "var/lib/earshot/site.toml").touch()
        (folder / "etc/os-release").write_text("VERSION_CODENAME=toy")
        for name, script in MOCKS.items():
            (folder / "mocks" / name).write_text(f"#!/bin/sh\n{MORTAL}\n{script}\n")
            (folder / "mocks" / name).chmod(0o755)

    def kit(self, version, *, fails="nothing"):
        """Its command and its unit both say which version they are."""
        shutil.copytree(PROJECT / "systemd", (kit := self.folder / version) / "systemd")
        shutil.copy(INSTALLER, kit / "install.sh")
        (kit / "target").write_text("suite=toy; packages=toy")
        (kit / "systemd/earshot.sh").write_text(f'[ "$1" != {fails} ] && echo {version}')
        for unit in ("earshot", version):
            (kit / f"systemd/{unit}.service").write_text(version)
        (pip := kit / "wheels/pip-0.whl/pip").mkdir(parents=True)
        (pip / "__main__.py").write_text(
            TOY_PIP.format(precompile=f"exit({fails == 'precompile'})")
        )
        seal(kit)
        return kit

    def run(self, command, cut=""):
        mounts = "".join(f"mount --bind {name} /{name}; " for name in OWN_FOLDERS)
        path = f"{self.folder}/mocks:/usr/local/bin:/usr/bin:/bin"
        return subprocess.run(
            [
                "unshare",
                "--map-root-user",
                "--mount",
                "sh",
                "-c",
                f"{mounts}>/run/calls; {command}",
            ],
            env={"PATH": path, "CUT": str(cut), "TMPDIR": str(self.folder)},
            **{"cwd": self.folder, "capture_output": True, "text": True, "start_new_session": True},
        )

    def install(self, kit, cut=""):
        return self.run(f"sh '{kit}/install.sh'", cut)

    def versions(self):
        """Of the running listener, and of the command and the unit that a reboot would start."""
        unit = "/etc/systemd/system/multi-user.target.wants/earshot.service"
        return self.run(f"cat /run/running; earshot; cat {unit}").stdout.split()


@pytest.fixture
def box(tmp_path):
    box = InstalledBox(tmp_path)
    assert box.install(box.kit("old")).returncode == 0
    return box


def test_an_upgrade_takes_its_own_units_and_only_two_releases_pile_up(box):
    for version in ("new", "newer"):
        assert "Installed, and running" in box.install(box.kit(version)).stdout
    assert box.versions() == ["newer"] * 3
    units = {path.name for path in box.folder.glob("etc/systemd/system/*")}
    assert units & {"old.service", "new.service", "newer.service"} == {"newer.service"}
    assert len(list(box.folder.glob("opt/earshot/release-*"))) == 2


@pytest.mark.parametrize("fails", ["precompile", "model", "run"])
def test_a_release_that_does_not_work_leaves_the_old_one_running(box, fails):
    assert box.install(box.kit("new", fails=fails)).returncode == 1
    assert box.versions() == ["old"] * 3


@pytest.mark.parametrize("site_file", ["site.toml", "hub/site.toml"])
def test_an_upgrade_does_not_cut_a_signalling_alarm_short(box, site_file):
    box.run("mkdir /var/lib/earshot/hub; >/var/lib/earshot/hub/site.toml")
    status = f'[ "$3" != /var/lib/earshot/{site_file} ] || echo Contacts ALARM signalling'
    box.run(f"echo '{status}' > /opt/earshot/current/earshot")
    assert "an alarm is signalling" in box.install(box.kit("new")).stderr


def test_a_damaged_kit_or_one_for_another_system_is_refused(box):
    ((damaged := box.kit("damaged")) / "systemd/udev.rules").write_text("")
    assert "the kit is damaged" in box.install(damaged).stderr
    (box.folder / "etc/os-release").write_text("VERSION_CODENAME=other")
    assert "for toy on arm64, not other" in box.install(box.kit("new")).stderr


def test_an_upgrade_killed_at_any_step_leaves_one_whole_release_and_can_be_finished(tmp_path):
    left = []
    for cut in itertools.count(1):
        box = InstalledBox(tmp_path / str(cut))
        box.install(box.kit("old"))
        if box.install(new := box.kit("new"), cut).returncode == 0:
            break
        _, command, unit = box.versions()
        left.append((command, unit))
        assert (box.install(new).returncode, box.versions()) == (0, ["new"] * 3)
    print(f"killed at {len(left)} steps")
    assert set(left) == {("old", "old"), ("new", "new")}
