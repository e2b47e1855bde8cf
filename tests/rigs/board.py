"""The image, booted on an emulated Arm board.

Its kernel, systemd and sshd are real. The sensor is the snd-aloop driver, and the relays are on
lines 0 to 2 of the board's GPIO controller.
"""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager

from edge.install.programs import call
from edge.install.provision import REPORT
from tests.rigs.broker import free_port
from tests.rigs.image import boot_partition
from tests.rigs.listener import wait_for
from tests.rigs.sshd import client_config, ssh_key

SITE = """\
name = "Emulated"
[sensor]
device = "hw:CARD=Loopback,DEV=1"
layout = "ambix"
rate_hz = 16000
full_scale_db_spl = 120.0
position_m = [10.0, 1.0, 2.9]
[room]
size_m = [20.0, 15.0, 3.5]
[rules]
time_zone = "Asia/Tokyo"
[relay]
chip = "gpiochip0"
alarm_pin = 0
fault_pin = 1
"""
NETWORK = 'host_name = "high-street"\ntime_servers = ["127.0.0.1"]\n'
CARD_BYTES = 8 * 10**9
LINES = {"alarm": 0, "fault": 1}
GPIO_LEVELS = 0x090303FC  # the PL061's data register, with every line unmasked
PATIENCE_S = 1200
PLAYER = """
import alsaaudio as alsa, os, sys
name, rate = sys.argv[1], int(sys.argv[2])
pcm = alsa.PCM(device="hw:CARD=Loopback,DEV=0", channels=4, rate=rate, periodsize=rate // 10,
               format=alsa.PCM_FORMAT_S32_LE)
while True:
    with open(f"/tmp/{name}-{rate}.raw", "rb") as file:
        while period := bytearray(file.read(rate // 10 * 16)):
            period[::4] = os.urandom(len(period) // 4)  # exact repeats are a stuck sensor
            pcm.write(bytes(period))
    name = "room"
"""


class Board:
    """Flashes a copy of the image, with what an installer would put on its boot partition."""

    def __init__(self, folder, image, model_keys):
        self.folder, self.card, self.port = folder, folder / "card.img", free_port()
        self.host = f"127.0.0.1:{self.port}"
        call("cp", "--sparse=always", image, self.card)
        os.truncate(self.card, CARD_BYTES)
        user_key = ssh_key(folder / "user")
        files = {"ssh_keys": user_key, "root_ssh_keys": user_key, "model_keys": model_keys}
        for name, text in (files | {"site.toml": SITE, "network.toml": NETWORK}).items():
            call("mcopy", "-i", boot_partition(self.card), "-", f"::{name}", stdin=text)
        call("mcopy", "-i", boot_partition(self.card), "::kernel8.img", "::initramfs8", folder)

    def boot_file(self, name):
        read = ["mtype", "-i", boot_partition(self.card), f"::{name}"]
        return subprocess.run(read, capture_output=True, text=True).stdout

    def __enter__(self):
        """Trusts only the host key that the box has left on its boot partition."""
        folder = self.folder
        cmdline = f"{self.boot_file('cmdline.txt').strip()} console=ttyAMA0"
        self._qemu = subprocess.Popen(
            [
                *("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53"),
                # Its clock counts instructions, 1 ns each, so a busy host trips no watchdog.
                *("-icount", "shift=0"),
                *("-m", "1024", "-display", "none", "-serial", f"file:{folder}/console.log"),
                *("-kernel", folder / "kernel8.img", "-initrd", folder / "initramfs8"),
                *("-append", cmdline, "-drive", f"file={self.card},format=raw,if=virtio"),
                *("-netdev", f"user,id=lan,restrict=on,hostfwd=tcp:{self.host}-:22"),
                *("-device", "virtio-net-pci,netdev=lan,romfile=", "-device", "qemu-xhci"),
                *("-device", "i6300esb", "-qmp", f"unix:{folder}/qmp,server=on,wait=off"),
            ]
        )
        try:
            found = self.until(lambda: re.search(r"ssh-ed25519 \S+", self.boot_file(REPORT)))
            self.ssh_config = client_config(folder, self.port, found[0])
            self.until(lambda: self.run("systemctl is-system-running --wait", check=False))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.wait()

    def until(self, condition):
        def slowly():  # asking costs the board much
            assert self._qemu.poll() is None, "qemu has ended"
            return condition() or time.sleep(1)

        return wait_for(slowly, PATIENCE_S)

    def run(self, command, *options, user="root", stdin=b"", check=True):
        ssh = ["ssh", "-F", self.ssh_config, "-oBatchMode=yes", "-oServerAliveInterval=30"]
        ssh += ["-oControlMaster=auto", "-oControlPersist=600", f"-S{self.folder}/ssh-{user}"]
        ssh += ["-oConnectTimeout=120", *options, f"ssh://{user}@{self.host}", command]
        done = subprocess.run(ssh, input=stdin, capture_output=True, timeout=PATIENCE_S)
        assert not (check and done.returncode), (done.stdout, done.stderr)
        return done.stdout.decode().strip()

    def tunnel(self, port):
        """An address here for a port on the board's loopback."""
        address = f"127.0.0.1:{free_port()}"
        self.run("true", f"-L{address}:127.0.0.1:{port}")  # the shared connection keeps it open
        return address

    def unit(self, name, unit="earshot"):
        return self.run(f"systemctl show {unit} --value -p {name}")

    def peak_mib(self, unit="earshot"):
        """The most that its main process has had resident."""
        process = self.run(f"cat /proc/{self.unit('MainPID', unit)}/status")
        return int(re.search(r"VmHWM:\s*(\d+)", process)[1]) >> 10

    def start_s(self):
        """From the listener's last start to its first block of audio, by the board's clock."""
        began, ready = (
            self.unit(f"{n}TimestampMonotonic") for n in ("ExecMainStart", "ActiveEnter")
        )
        return (int(ready) - int(began)) / 1e6

    @contextmanager
    def overriding(self, setting):
        folder = "/run/systemd/system/earshot.service.d"
        write = f"mkdir {folder}; cat > {folder}/a.conf; systemctl daemon-reload"
        self.run(write, stdin=f"[Service]\n{setting}\n".encode())
        try:
            yield
        finally:
            self.run(f"rm -r {folder}; systemctl daemon-reload")

    @contextmanager
    def rebooting(self):
        def boots():
            return (self.folder / "console.log").read_bytes().count(b"Booting Linux")

        before = boots()
        yield
        self.until(lambda: boots() > before)
        self.until(lambda: self.status().get("model"))

    def status(self):
        return json.loads(self.run("earshot status --json", user="earshot", check=False) or "{}")

    def play(self, name, rate_hz=16_000):
        """Play /tmp/NAME-RATE.raw on the board, and then /tmp/room-RATE.raw over and over."""
        python = "/opt/earshot/current/bin/python"
        self.run(
            "cat > /tmp/player.py; systemctl stop player;"
            f"systemd-run -Gu player --nice=-15 {python} /tmp/player.py {name} {rate_hz}",
            stdin=PLAYER.encode(),
        )

    def monitor(self, command):
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rw", 1) as stream:
            link.connect(str(self.folder / "qmp"))
            for request in (
                {"execute": "qmp_capabilities"},
                {"execute": "human-monitor-command", "arguments": {"command-line": command}},
            ):
                print(json.dumps(request), file=stream, flush=True)
                reply = next(line for line in map(json.loads, stream) if "return" in line)
            return reply["return"]

    def energised(self, contact):
        """Read from the hardware, whatever the system believes."""
        levels = int(self.monitor(f"xp /1wx {GPIO_LEVELS:#x}").split()[-1], 16)
        return bool(levels >> LINES[contact] & 1)
