"""A kit, a stand-in for the stock image, and the image that the two make.

The stand-in is Debian arm64 with Raspberry Pi OS's two partitions. JetPack's is Debian 12 under
its name, with a Python 3.10. The stand-ins and the compiled wheels are kept in
$EARSHOT_BUILD_CACHE (build/box by default).
"""

import lzma
import os
import shutil
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from edge import __version__
from edge.install.programs import call
from edge.recognise.bundle import read_bundle, write_bundle
from tools.appliance.kit import TARGETS, add_python, unpack

PROJECT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("EARSHOT_BUILD_CACHE", PROJECT / "build/box"))
VERIFIER = os.environ.get("EARSHOT_VERIFIER")
OPTIONS = "--cache", CACHE, "--verifier", VERIFIER or "none"
EMULATING = (sys.executable, Path(__file__).with_name("emulation.py"))
PACKAGES = (
    *("systemd-sysv", "systemd-timesyncd", "udev", "dbus", "libpam-systemd"),
    *("kmod", "e2fsprogs", "openssh-server"),
)
BOOT_OFFSET, BOOT_MIB, ROOT_MIB = 4 << 20, 128, 1024
CMDLINE = "root=PARTUUID=0ea25707-02 rootwait resize init=/usr/lib/firstboot\n"
# What a Pi's kernel has built in.
EARLY_MODULES = ("virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "i6300esb")
INIT = """#!/busybox sh
/busybox mount -t devtmpfs none /dev
for module in /*.ko; do /busybox insmod $module; done
until /busybox mount -t ext4 -o ro /dev/vda2 /root; do /busybox sleep 1; done
exec /busybox switch_root /root /sbin/init
"""


def boot_partition(image):
    """As mtools takes it."""
    return f"{image}@@{BOOT_OFFSET}"


def build(name, folder):
    """Run both tools as their user would, to make `kit` and `earshot.img` in the folder."""
    run_tool("build_kit", name, folder / "kit", *OPTIONS)
    stock = stock_image(TARGETS[name])
    run_tool("build_image", folder / "kit", stock, folder / "earshot.img")


def build_newer_kit(name, folder):
    """From a copy of the project with another version, default model and memory cap."""
    for part in ("edge", "models", "tools", "systemd", "docs"):
        shutil.copytree(PROJECT / part, folder / part)
    for part in ("setup.cfg", "setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / part, folder)
    call("sed", "-i", f"s/{__version__}/99.0/", folder / "edge/__init__.py")
    call("sed", "-i", "s/^MemoryMax=.*/MemoryMax=399M/", folder / "systemd/earshot.service")
    bundle = read_bundle()
    newer = replace(bundle, manifest=replace(bundle.manifest, version=99))
    write_bundle(folder / "models/earshot.model", newer)
    run_tool("build_kit", name, folder / "kit", *OPTIONS, project=folder)
    return folder / "kit"


def run_tool(name, *words, project=PROJECT):
    """With a `chroot` under which aarch64 programs work."""
    with tempfile.TemporaryDirectory() as folder:
        (shim := Path(folder, "chroot")).write_text(
            f'#!/bin/sh\nexec {EMULATING[0]} {EMULATING[1]} {shutil.which("chroot")} "$@"\n'
        )
        shim.chmod(0o755)
        python = ("env", f"PATH={folder}:{os.environ['PATH']}", "unshare", "-m", sys.executable)
        call(*python, "-m", f"tools.{name}", *words, cwd=project)


def stock_image(target):
    suite = target.suite if target.debian else "bookworm"
    image, system = CACHE / f"{target.suite}.img", CACHE / f"{target.suite}-root.tar"
    packages = [*PACKAGES, *(["python3"] if target.debian else target.packages)]
    CACHE.mkdir(parents=True, exist_ok=True)
    if not system.exists():
        call(
            *(*EMULATING, "unshare", "-pf", "--mount-proc", "mmdebstrap", "--skip=check/qemu"),
            *("--arch=arm64", "--variant=apt", f"--include={','.join(packages)}"),
            *(suite, system),
        )
    if not image.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            (root := Path(scratch, "root")).mkdir()
            call("tar", "-xf", system, "-C", root)
            _add_kernel(suite, root)
            if not target.debian:
                _disguise(root, target)
            _assemble(root).rename(image)
    return image


def _disguise(root, target):
    (root / "usr/lib/os-release").write_text(f"ID=ubuntu\nVERSION_CODENAME={target.suite}\n")
    add_python(target.python, root)
    for name in ("libstdc++", "libsqlite3"):  # the system's are nearer to JetPack's
        for library in root.glob(f"opt/python/lib/{name}.so*"):
            library.unlink()
    (root / "usr/bin/python3").unlink()
    (root / "usr/bin/python3").symlink_to("/opt/python/bin/python3")
    compiling = ("python3", "-m", "compileall", "-qq", "-x", "test|site-packages|idlelib")
    call(*EMULATING, "chroot", root, *compiling, f"/opt/python/lib/python{target.python}")


def _assemble(root):
    boot, image = root.with_name("boot"), root.with_name("stock.img")
    (boot / "config.txt").write_text("arm_64bit=1\n[cm4]\notg_mode=1\n")
    (boot / "cmdline.txt").write_text(CMDLINE)
    (root / "boot/firmware").mkdir()
    (root / "etc/hostname").write_text("stock\n")
    (root / "etc/hosts").write_text("127.0.0.1\tlocalhost\n127.0.1.1\tstock\n")
    (root / "etc/modules-load.d/sensor.conf").write_text("snd-aloop\n")
    (root / "etc/systemd/network/lan.network").write_text(
        "[Match]\nName=e*\n[Network]\nDHCP=ipv4\n"
    )
    call("systemctl", "--quiet", "--root", root, "enable", "systemd-networkd")
    call("useradd", "--prefix", root, "--password", "$6$a$default", "pi")

    root_offset = BOOT_OFFSET + (BOOT_MIB << 20)
    call("truncate", f"--size={root_offset + (ROOT_MIB << 20)}", image)
    table = f"label-id: 0x0ea25707\n4MiB,{BOOT_MIB}MiB,c\n{4 + BOOT_MIB}MiB,,83\n"
    call("sfdisk", "--quiet", "--no-tell-kernel", image, stdin=table)
    call("mformat", "-i", boot_partition(image), "-F", "-T", str(BOOT_MIB << 11), "-v", "bootfs")
    call("mcopy", "-i", boot_partition(image), *boot.iterdir(), "::")
    call("mkfs.ext4", "-qF", "-E", f"offset={root_offset}", "-d", root, image, f"{ROOT_MIB}M")
    return image


def _add_kernel(suite, root):
    """With an initramfs made by hand, since making Debian's under emulation takes minutes."""
    parts, early, boot = map(root.with_name, ("parts", "early", "boot"))
    unpack(suite, ["linux-image-arm64", "busybox-static"], parts)
    modules = max(parts.glob("**/lib/modules/*-arm64"))
    shutil.move(modules, root / "lib/modules" / modules.name)
    call("depmod", "-b", root, modules.name)
    for each in (boot, early / "dev", early / "root"):
        each.mkdir(parents=True)
    shutil.copy(parts / f"boot/vmlinuz-{modules.name}", boot / "kernel8.img")
    shutil.copy(next(parts.glob("**/bin/busybox")), early)
    needed = call("modprobe", "-d", root, "-S", modules.name, "-aD", *EARLY_MODULES).split()
    for order, module in enumerate(dict.fromkeys(word for word in needed if ".ko" in word)):
        with (lzma.open if module.endswith(".xz") else open)(module, "rb") as file:
            (early / f"{order:02}.ko").write_bytes(file.read())
    (early / "init").write_text(INIT)
    (early / "init").chmod(0o755)
    call(
        "cpio", "--quiet", "-oHnewc", "-O", boot / "initramfs8", stdin=call("ls", early), cwd=early
    )
