#!/bin/sh
# Installs or upgrades Earshot from this kit, with no network. It may be cut off, and run again, at
# any time: a release is unpacked and proved beside the running one, and takes over, code and units
# together, in one rename.
set -eu
umask 022
export LC_ALL=C.UTF-8
cd "$(dirname "$0")"
current=/opt/earshot/current
site=/var/lib/earshot/site.toml
hub_site=/var/lib/earshot/hub/site.toml

fail() { echo "install.sh: $*" >&2; exit 1; }
booted() { [ -d /run/systemd/system ]; }  # false while an image is being built
signalling() {
    booted && [ -f "$1" ] &&
        $current/earshot status --config "$1" 2> /dev/null | grep -qE '^Contacts +(ALARM|CONFIRMED)'
}

unlock() {  # makes a mount that should be read-only writable until this script ends
    findmnt --fstab --options ro --mountpoint "$1" > /dev/null || return 0
    mount -o remount,rw "$1"
    locked="$locked $1"
}

finish() {
    rm -rf "$scratch"
    for point in $locked; do
        mount -o remount,ro "$point" || echo "$point stays writable until the next boot"
    done
}

install_packages() {
    [ "$(dpkg-query -Wf '${db:Status-Status}\n' $packages 2>&1 | sort -u)" != installed ] || return 0
    [ -d packages ] || fail "first install the system's packages: $packages"
    mkdir -p "$scratch/lists/partial" "$scratch/none"
    ln -s "$PWD/packages" "$scratch/packages"  # the kit's own path may have spaces
    echo "deb [trusted=yes] file:$scratch/packages ./" > "$scratch/kit.list"
    set -- -qq -o Dir::Etc::SourceList="$scratch/kit.list" -o Dir::Etc::SourceParts="$scratch/none" \
        -o Dir::State::Lists="$scratch/lists" -o APT::Sandbox::User=root -o Dpkg::Use-Pty=false
    export DEBIAN_FRONTEND=noninteractive
    dpkg --configure --pending  # in case the last attempt was cut off
    apt-get "$@" update
    apt-get "$@" install --no-upgrade --no-remove --no-install-recommends $packages
}

remove_other_releases() {
    for old in /opt/earshot/release-*; do
        [ "$old" != "$release" ] && [ "$old" != "$before" ] || continue
        rm -f "$old/complete"
        rm -rf "$old"
    done
}

build_release() {
    rm -rf "$release"
    /usr/bin/python3 -I -m venv --without-pip "$release"
    set -- nice "$release/bin/python" -I
    "$@" "$(echo wheels/pip-*.whl)/pip" --isolated --quiet install --no-index --find-links wheels \
        --no-deps --no-compile --ignore-requires-python --require-hashes -r requirements.txt
    echo "Compiling, so that nothing has to at boot"
    # Some packages carry files for other Pythons, which do not compile and are never imported.
    "$@" -m compileall -qq -j 0 -x '/(tests?|pip|setuptools|cuda)/' "$release/lib" || true
    # Kernels for a generic CPU are valid on whichever board the card ends up in.
    NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR="$release/kernels" "$@" -Wignore -m edge.install.precompile
    cp -R systemd "$release"
    [ ! -f yamnet.tflite ] || cp yamnet.tflite "$release"  # the verifier
    for kind in "" -view; do  # the same units again, for a hub that shares the board with a box
        sed -e "s|$site|$hub_site|" -e "/^Description=/{s/$/ (hub)/;a ConditionPathExists=$hub_site" \
            -e '}' "systemd/earshot$kind.service" > "$release/systemd/earshot-hub$kind.service"
    done
    chmod -R u=rwX,go=rX "$release"
    install -m 755 systemd/earshot.sh "$release/earshot"
    sync --file-system "$release"
    touch "$release/complete"
}

configure_raspberry_pi() {
    boot=/boot/firmware
    [ -f $boot/config.txt ] || return 0
    if ! grep -q '^dtparam=strict_gpiod' $boot/config.txt; then
        unlock $boot  # without strict_gpiod, a killed process leaves its pins driven
        printf '\n[all]\ndtparam=strict_gpiod\ndtparam=watchdog=on\n' >> $boot/config.txt
    fi
    if ! grep -q cgroup_enable=memory $boot/cmdline.txt; then
        unlock $boot  # the firmware turns the memory controller off, and with it the memory cap
        sed -i '1s/[[:space:]]*$/ cgroup_enable=memory/' $boot/cmdline.txt
    fi
}

link() { mkdir -p "${2%/*}" && ln -sfn "$current/$1" "$2"; }

switch_to() {
    ln -sfn "$1" $current.next
    mv -T $current.next $current
    for unit in "$1"/systemd/*.service; do
        link "systemd/${unit##*/}" "/etc/systemd/system/${unit##*/}"
    done
    for unit in earshot.service earshot-view.service earshot-hub.service earshot-hub-view.service; do
        link systemd/$unit /etc/systemd/system/multi-user.target.wants/$unit
    done
    link systemd/tmpfiles.conf /etc/tmpfiles.d/earshot.conf
    link systemd/udev.rules /etc/udev/rules.d/99-earshot.rules
    link systemd/watchdog.conf /etc/systemd/system.conf.d/90-earshot.conf
    link systemd/journald.conf /etc/systemd/journald.conf.d/90-earshot.conf
    link earshot /usr/local/bin/earshot
    ssh=/etc/ssh/sshd_config.d/00-earshot.conf  # only the image has one
    [ ! -f $ssh ] || { cp "$1/systemd/sshd.conf" $ssh.next && mv $ssh.next $ssh; }
    find /etc/systemd -lname "$current/*" -xtype l -delete  # units that this release has not
    sync --file-system /etc "$1"
    if booted; then
        systemctl daemon-reload
        udevadm control --reload
    fi
}

[ "$(id -u)" = 0 ] || fail "run this as root"
sha256sum --check --quiet SHA256SUMS || fail "the kit is damaged; copy it again"
. ./target
system="$(. /etc/os-release && echo "$VERSION_CODENAME") on $(dpkg --print-architecture)"
[ "$system" = "$suite on arm64" ] || fail "this kit is for $suite on arm64, not $system"
exec 9< /opt
flock --nonblock 9 || fail "another installation is running"

release=/opt/earshot/release-$(sha256sum SHA256SUMS | cut -c 1-12)
before=$(readlink $current || true)
scratch=$(mktemp -d)
locked=
trap finish EXIT
trap 'exit 1' HUP INT PIPE TERM
if booted; then unlock /; fi

echo "Installing $release"
install_packages
if [ ! -f "$release/complete" ]; then
    remove_other_releases
    build_release
fi
systemd-sysusers "$release/systemd/sysusers.conf"
systemd-tmpfiles --create "$release/systemd/tmpfiles.conf"
configure_raspberry_pi
for file in $site $hub_site; do
    [ ! -f $file ] || "$release/earshot" model --config $file ||
        fail "this release cannot use $file; nothing changed"
done
for file in $site $hub_site; do
    if signalling $file; then
        fail "an alarm is signalling, and a restart would release it; nothing changed"
    fi
done

trap '' HUP INT PIPE  # a dropped connection must not come between the switch and the way back
switch_to "$release"
if ! booted; then
    echo "Installed."
elif [ ! -f $site ]; then
    echo "Installed. Next: sudo earshot init, then reboot."
elif systemctl restart earshot.service; then
    systemctl restart earshot-view.service earshot-hub.service earshot-hub-view.service ||
        fail "the box listens, but its view or hub did not start; see journalctl -u 'earshot-*'"
    echo "Installed, and running."
else
    [ "${before:-$release}" != "$release" ] || fail "it did not start; see journalctl -u earshot"
    switch_to "$before"
    systemctl restart earshot.service
    fail "this release did not start, so the old one is back; see journalctl -u earshot"
fi
