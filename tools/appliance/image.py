"""A stock Raspberry Pi OS image, repartitioned and with a kit installed."""

import json
import lzma
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from edge.errors import EarshotError
from edge.install.programs import call

MIB, SECTOR = 2**20, 512
ROOT_GROWTH_MIB = 2048  # the running release, the one before it and the next
DATA_MIB = 1024  # until earshot-grow.service gives it the rest of the card
BOOT_SETTINGS = ("config.txt", "cmdline.txt")
# These would resize or rewrite a root that is now read-only, or ask for a first user.
FIRST_BOOT_WORDS = ("init=", "resize", "systemd.run", "ds=")
MASKED = (
    *("userconfig.service", "regenerate_ssh_host_keys.service", "sshd-keygen.service"),
    *("sshswitch.service", "resize2fs_once.service", "rpi-resize.service"),
    *("systemd-firstboot.service", "dphys-swapfile.service", "rpi-eeprom-update.service"),
    *("fake-hwclock.service", "apt-daily.timer", "apt-daily-upgrade.timer", "man-db.timer"),
    *("bluetooth.service", "hciuart.service"),
)
# Only on a Pi 5 itself: a Compute Module's carrier may hold a cell that must not be charged.
CHARGE_CLOCK_BATTERY = "\n[board-type=0x17]\ndtparam=rtc_bbat_vchg=3000000\n[all]\n"
# Swap could put audio on the card. Without rpi-swap, the zram generator would still make some.
NO_SWAP_FILE, NO_SWAP = "etc/rpi/swap.conf.d/90-earshot.conf", "[Main]\nMechanism=none\n"
KERNEL_WORDS = ("ro", "panic=10", "systemd.zram=0")
FSTAB = """\
PARTUUID={disk}-02 / ext4 ro,noatime 0 1
PARTUUID={disk}-01 /boot/firmware vfat ro,umask=077,nofail 0 2
PARTUUID={disk}-03 /var ext4 noatime,nodev,nosuid 0 2
tmpfs /tmp tmpfs nodev,nosuid,size=25% 0 0
"""


class Partition(NamedTuple):
    offset: int
    size: int


def build_image(kit: Path, stock: Path, image: Path) -> None:
    if not (kit / "install.sh").is_file():
        raise EarshotError(f"{kit}: not a kit; make one with `python -m tools.build_kit`")
    if image.exists():
        raise EarshotError(f"{image} exists; remove it or choose another name")
    with tempfile.TemporaryDirectory(dir=image.parent) as folder:
        draft, root = Path(folder, "draft.img").resolve(), Path(folder, "root").resolve()
        print("Copying the stock image")
        _copy(stock, draft)
        disk, boot, system, data = _repartition(draft)
        with ExitStack() as stack:
            device = stack.enter_context(_loop(draft, system))
            call("e2fsck", "-fp", device)
            call("resize2fs", device)
            stack.enter_context(_mounted(device, root))
            device = stack.enter_context(_loop(draft, data))
            call("mkfs.ext4", "-q", "-L", "data", "-d", root / "var", device)
            shutil.rmtree(root / "var")
            stack.enter_context(_mounted(device, root / "var"))
            # mtools edits FAT with no need of the kernel's driver.
            settings, fat = root / "boot/firmware", f"{draft}@@{boot.offset}"
            call("mcopy", "-n", "-i", fat, *(f"::{name}" for name in BOOT_SETTINGS), settings)
            _install(kit, root)
            make_appliance(kit, root, disk)
            for name in BOOT_SETTINGS:
                call("mcopy", "-o", "-i", fat, settings / name, "::")
                (settings / name).unlink()
        draft.rename(image)


def _copy(stock: Path, draft: Path) -> None:
    if stock.suffix != ".xz":
        call("cp", "--sparse=always", "--no-preserve=mode", stock, draft)
        return
    try:
        with lzma.open(stock) as packed, draft.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (lzma.LZMAError, EOFError) as error:
        raise EarshotError(f"{stock}: damaged or cut short ({error})") from error


def _repartition(image: Path) -> tuple[str, Partition, Partition, Partition]:
    """Grow the root, and add a partition for /var after it."""

    def table() -> tuple[dict[str, str], list[Partition]]:
        found = json.loads(call("sfdisk", "--json", image))["partitiontable"]
        rows = found.get("partitions", [])
        return found, [Partition(row["start"] * SECTOR, row["size"] * SECTOR) for row in rows]

    found, partitions = table()
    if found["label"] != "dos" or len(partitions) != 2:
        raise EarshotError("the stock image must have just a boot and a root partition")
    root = partitions[1]
    end = -(-(root.offset + root.size) // (4 * MIB)) * 4 * MIB + ROOT_GROWTH_MIB * MIB
    os.truncate(image, end + DATA_MIB * MIB)
    sfdisk = ("sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", image)
    call(*sfdisk, "-N", "2", stdin=f",{(end - root.offset) // SECTOR}")
    call(*sfdisk, "--append", stdin=f"{end // SECTOR},,83")
    boot, root, data = table()[1]
    return found["id"].removeprefix("0x"), boot, root, data


def _install(kit: Path, root: Path) -> None:
    with ExitStack() as stack:
        stack.enter_context(_mounted("tmpfs", root / "run", "-t", "tmpfs"))
        stack.enter_context(_mounted("tmpfs", root / "tmp", "-t", "tmpfs"))
        stack.enter_context(_mounted("/dev", root / "dev", "--bind"))
        stack.enter_context(_mounted("/dev/shm", root / "dev/shm", "--bind"))
        stack.enter_context(_mounted("/sys", root / "sys", "--bind", "-o", "ro"))
        stack.enter_context(_mounted("proc", root / "proc", "-t", "proc"))
        stack.enter_context(_mounted(kit, root / "run/kit", "--bind", "-o", "ro"))
        # LiteRT crashes if it finds another architecture's processors described here.
        (cpuinfo := root / "run/cpuinfo").write_text(_arm_cpuinfo())
        stack.enter_context(_mounted(cpuinfo, root / "proc/cpuinfo", "--bind"))
        print("Installing the kit; this takes some minutes under emulation")
        # With no network, and nothing of this machine's environment.
        call(
            *("unshare", "--net", "chroot", root, "/usr/bin/env", "-i", "QEMU_CPU=cortex-a72"),
            *("HOME=/root", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "sh", "/run/kit/install.sh"),
        )


def _arm_cpuinfo() -> str:
    return "".join(
        f"processor\t: {number}\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n"
        "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
        for number in range(os.cpu_count() or 1)
    )


def make_appliance(kit: Path, root: Path, disk: str) -> None:
    etc = root / "etc"
    (etc / "fstab").write_text(FSTAB.format(disk=disk))
    cmdline = root / "boot/firmware/cmdline.txt"
    words = [word for word in cmdline.read_text().split() if not word.startswith(FIRST_BOOT_WORDS)]
    cmdline.write_text(" ".join([*words, *KERNEL_WORDS]) + "\n")
    with (root / "boot/firmware/config.txt").open("a") as config:
        config.write(CHARGE_CLOCK_BATTERY)
    (root / NO_SWAP_FILE).parent.mkdir(parents=True, exist_ok=True)
    (root / NO_SWAP_FILE).write_text(NO_SWAP)
    (etc / "localtime").unlink(missing_ok=True)  # the stock image's is London's
    (etc / "localtime").symlink_to("/usr/share/zoneinfo/UTC")
    shutil.copy(kit / "systemd/sshd.conf", etc / "ssh/sshd_config.d/00-earshot.conf")
    call("systemctl", "--quiet", "--root", root, "enable", "ssh")
    for unit in ("earshot-provision.service", "earshot-grow.service"):
        # `enable` would link to this one release's copy.
        (etc / "systemd/system/multi-user.target.wants" / unit).symlink_to(f"../{unit}")
    for unit in MASKED:
        (etc / "systemd/system" / unit).unlink(missing_ok=True)
        (etc / "systemd/system" / unit).symlink_to("/dev/null")
    if (etc / "cloud").is_dir():
        (etc / "cloud/cloud-init.disabled").touch()
    (etc / "resolv.conf").unlink(missing_ok=True)
    (etc / "resolv.conf").symlink_to("/run/NetworkManager/resolv.conf")

    # No password matches "*", and no two boxes may start with the same secret or identity.
    accounts = [line.split(":") for line in (etc / "shadow").read_text().splitlines()]
    (etc / "shadow").write_text("".join(":".join([a[0], "*", *a[2:]]) + "\n" for a in accounts))
    (etc / "machine-id").write_text("")
    for pattern in (
        *("etc/shadow-", "etc/ssh/ssh_host_*", "etc/ssh/sshd_config.d/rename_user.conf"),
        *("var/lib/dbus/machine-id", "var/lib/systemd/random-seed"),
    ):
        for path in root.glob(pattern):
            path.unlink()


@contextmanager
def _loop(image: Path, partition: Partition) -> Iterator[str]:
    span = (f"--offset={partition.offset}", f"--sizelimit={partition.size}")
    device = call("losetup", "--find", "--show", *span, image).strip()
    try:
        yield device
    finally:
        call("losetup", "--detach", device)


@contextmanager
def _mounted(source: str | Path, point: Path, *options: str) -> Iterator[None]:
    if not point.exists():
        point.mkdir()
    call("mount", "--make-private", *options, source, point)
    try:
        yield
    finally:
        call("umount", "--lazy", point)
