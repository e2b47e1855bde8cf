"""The boot partition's `network.toml`, as the files of NetworkManager and systemd-timesyncd."""

import re
from ipaddress import IPv4Address, IPv4Interface

import msgspec

from edge.errors import EarshotError
from edge.site.complaints import complaint
from edge.site.section import Section, host_name

CONNECTION_FILE = "etc/NetworkManager/system-connections/earshot.nmconnection"
TIME_FILE = "etc/systemd/timesyncd.conf.d/90-earshot.conf"
# Windows domain controllers often claim 10 s of doubt, and timesyncd ignores a server over 5 s.
ROOT_DISTANCE_S = 30


class NetworkSettings(Section):
    host_name: str | None = None
    address: str | None = None  # with its prefix or mask; by DHCP if not given
    gateway: str | None = None
    dns: str | list[str] = []
    time_servers: str | list[str] = []

    def __post_init__(self) -> None:
        if self.host_name is not None:
            self.host_name = self.host_name.strip().lower()
            if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.host_name):
                raise ValueError("`host_name` takes letters, digits and hyphens, like 'hall-north'")
        self.dns = [str(_address("dns", server)) for server in _listed(self.dns)]
        try:
            self.time_servers = [host_name(server) for server in _listed(self.time_servers)]
        except ValueError:
            raise ValueError("`time_servers` takes only names or addresses") from None
        if self.address is not None:
            self.address = str(interface := _interface(self.address))
        if self.gateway is not None:
            self.gateway = str(gateway := _address("gateway", self.gateway))
            if not self.address or gateway not in interface.network or gateway == interface.ip:
                raise ValueError("`gateway` must be another address in the network of `address`")

    def connection(self) -> str:
        ipv4 = ["method=manual", f"address1={self.address}"] if self.address else ["method=auto"]
        ipv4 += [f"gateway={self.gateway}"] if self.gateway else []
        ipv4 += [f"dns={';'.join(self.dns)};"] if self.dns else []
        # It names no interface, so that it fits any board, and it never gives up on a late switch.
        return (
            "[connection]\nid=earshot\ntype=ethernet\n"
            "autoconnect-priority=100\nautoconnect-retries=0\n\n[ipv4]\n" + "\n".join(ipv4) + "\n"
        )

    def time_settings(self) -> str:
        return f"[Time]\nNTP={' '.join(self.time_servers)}\nRootDistanceMaxSec={ROOT_DISTANCE_S}\n"

    def __str__(self) -> str:
        servers = ", ".join(self.time_servers) or "the default servers"
        return (
            f"{self.host_name or 'no new name'}, at {self.address or 'DHCP'}, time from {servers}"
        )


def parse_network(text: str) -> NetworkSettings:
    try:
        return msgspec.toml.decode(text, type=NetworkSettings)
    except (msgspec.DecodeError, ValueError) as error:
        raise EarshotError(complaint(error, text)) from error


def _listed(value: str | list[str]) -> list[str]:
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


def _address(key: str, typed: str) -> IPv4Address:
    try:
        return IPv4Address(typed.strip())
    except ValueError:
        raise ValueError(f"`{key}` has {typed!r}; write it like '10.0.4.1'") from None


def _interface(typed: str) -> IPv4Interface:
    try:
        interface = IPv4Interface(typed.replace(" ", ""))
        if interface.ip not in (interface.network[0], interface.network[-1]):  # as with no prefix
            return interface
    except ValueError:
        pass
    raise ValueError(f"`address` is {typed!r}; give a host and its prefix, like '10.0.4.20/24'")
