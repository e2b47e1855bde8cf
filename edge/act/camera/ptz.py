"""One camera's pan, tilt and zoom service, in the camera's own units."""

import contextlib
import math
from typing import Any
from urllib.parse import urlsplit

from lxml import etree
from lxml.etree import _Element as Element

from edge.act.camera.lockout import Lockout
from edge.act.camera.records import LoginRefused, Position, Ranges, Refused, Span
from edge.act.camera.session import NAMESPACES, Session
from edge.errors import EarshotError
from edge.site.camera import Camera

JPEG_START = b"\xff\xd8\xff"
NO_ANSWER = etree.Element("nothing")


class Ptz:
    """Connects when made. Calls raise Refused if it declines and EarshotError if it is lost."""

    def __init__(self, camera: Camera, lockout: Lockout) -> None:
        self._camera, self._session = camera, Session(camera, lockout)
        self.presets: dict[str, str] | None = None  # tokens by lower-case name, if it lists them
        self.unanswered = False  # whether `describe` is worth another try
        self._picture_refusal: str | None = None
        try:
            self._find_services()
            profiles = self._list_profiles()
            self.heads = _heads(profiles)
            self._profile = _choose(profiles, camera.profile, self.heads)
            self.profile = self._profile.get("token", "")
            self.describe()
        except EarshotError as error:
            self.close()
            if isinstance(error, Refused):
                raise EarshotError(f"{error}; check that ONVIF is switched on") from error
            raise

    def describe(self) -> None:
        """Read its spaces, travel, speed and presets. Defaults stand in for what it withholds."""
        self.unanswered = False
        # Move in the space that it reports in, so that the two can be compared.
        status = self._ask("GetStatus", ProfileToken=self.profile)
        self.first_position = _position(status)
        self._space, self._zoom_space = (
            next((node.get("space") for node in status.iterfind(f".//{{*}}Position/{part}")), None)
            for part in ("{*}PanTilt", "{*}Zoom")
        )
        nodes = self._ask("GetNodes", optional=True)
        own = self._profile.findtext(".//{*}NodeToken", "").strip()
        node = next((n for n in nodes.iterfind("{*}PTZNode") if n.get("token") == own), nodes)
        self.ranges = _ranges(node, self._profile, self._space, self._zoom_space)
        self._full_speed = _full_speed(node)
        if self._camera.presets_m or self._camera.home_preset:
            presets = self._ask("GetPresets", optional=True, ProfileToken=self.profile)
            if presets is not NO_ANSWER:
                self.presets = {
                    name.strip().casefold(): preset.get("token")
                    for preset in presets.iterfind(".//{*}Preset[@token]")
                    for name in (preset.get("token"), preset.findtext("{*}Name", ""))
                }

    def position(self) -> Position | None:
        """None from a camera that does not say. Its MoveStatus is often wrong, so is not read."""
        try:
            status = self._call("GetStatus")
        except LoginRefused:
            raise
        except EarshotError:
            self._list_profiles()  # which raises if the whole camera is lost
            return None
        return _position(status)

    def move(self, to: Position) -> None:
        # Four places are a fiftieth of a degree, and never need an exponent.
        vector = {"PanTilt": {"x": round(to.pan, 4), "y": round(to.tilt, 4), "space": self._space}}
        if to.zoom is not None:
            with contextlib.suppress(Refused):  # its zoom may exist only on paper
                zoom = {"x": round(to.zoom, 4), "space": self._zoom_space}
                self._hurry("AbsoluteMove", Position={**vector, "Zoom": zoom})
                return
        self._hurry("AbsoluteMove", Position=vector)

    def go_to_preset(self, name: str) -> None:
        self._hurry("GotoPreset", PresetToken=(self.presets or {}).get(name.casefold(), name))

    def go_home(self) -> None:
        self._call("GotoHomePosition")

    def picture(self) -> bytes:
        """A JPEG. Once that is refused it is not asked for again, for fear of a lock-out."""
        if self._picture_refusal:
            raise EarshotError(self._picture_refusal)
        try:
            answer = self._session.call(
                self._media, "GetSnapshotUri", optional=True, ProfileToken=self.profile
            )
            uri = answer.findtext(".//{*}Uri", "")
            # Behind NAT every advertised port is wrong, so take only one that is not its services'.
            port = _port(uri) if _port(uri) != self._advertised_port else None
            reply = self._session.fetch(_path(uri), port)
            if reply.status in (401, 403):
                raise Refused("it refuses this user its picture")
        except Refused as refusal:
            self._picture_refusal = str(refusal)
            raise
        if not reply.body.startswith(JPEG_START):
            raise EarshotError(f"its picture is no JPEG (HTTP {reply.status})")
        return reply.body

    def close(self) -> None:
        self._session.close()

    def _call(self, operation: str, **fields: Any) -> Element:
        return self._session.call("ptz", operation, ProfileToken=self.profile, **fields)

    def _hurry(self, operation: str, **fields: Any) -> None:
        """With no speed a camera takes its default, which may be a tenth of its fastest."""
        if self._full_speed:
            with contextlib.suppress(Refused):
                self._call(operation, Speed=self._full_speed, **fields)
                return
        self._call(operation, **fields)

    def _ask(self, operation: str, **fields: Any) -> Element:
        try:
            return self._session.call("ptz", operation, **fields)
        except LoginRefused:
            raise
        except EarshotError as error:
            self.unanswered |= not isinstance(error, Refused)
            return NO_ANSWER

    def _find_services(self) -> None:
        """Profile T lists them with GetServices; older cameras only with GetCapabilities."""
        try:
            listed = self._session.call("devicemgmt", "GetServices", IncludeCapability=False)
        except LoginRefused:
            raise
        except EarshotError:
            listed = NO_ANSWER
        addresses = {
            name: service.findtext("{*}XAddr", "")
            for service in listed.iterfind("{*}Service")
            for name in ("media", "media2", "ptz")
            if service.findtext("{*}Namespace", "").strip() == NAMESPACES[name]
        }
        if "ptz" not in addresses or len(addresses) < 2:
            listed = self._session.call("devicemgmt", "GetCapabilities", Category="All")
            for name in ("Media", "PTZ"):
                addresses[name.lower()] = listed.findtext(f".//{{*}}{name}/{{*}}XAddr", "")
        # Only the path: behind NAT or after a change of address, the advertised host is wrong.
        self._session.paths |= {name: _path(uri) for name, uri in addresses.items() if uri.strip()}
        self._advertised_port = _port(addresses["ptz"])
        self._media = "media" if "media" in addresses else "media2"

    def _list_profiles(self) -> list[Element]:
        """Those with PTZ, if any. Where there is also Media2, Media may list none."""
        if self._media == "media" and "media2" in self._session.paths:
            with contextlib.suppress(Refused):
                if profiles := self._profiles().findall(".//{*}Profiles[{*}PTZConfiguration]"):
                    return profiles
            self._media = "media2"
        profiles = self._profiles().findall(".//{*}Profiles")
        return [p for p in profiles if p.find(".//{*}NodeToken") is not None] or profiles

    def _profiles(self) -> Element:
        fields = {"Type": "All"} if self._media == "media2" else {}
        return self._session.call(self._media, "GetProfiles", optional=False, **fields)


def _position(status: Element) -> Position | None:
    pan, tilt, zoom = (
        _number(status, f".//{{*}}Position/{{*}}{part}", axis)
        for part, axis in (("PanTilt", "x"), ("PanTilt", "y"), ("Zoom", "x"))
    )
    if not abs(pan) + abs(tilt) < 1e6:  # NaN fails this too
        return None
    return Position(pan, tilt, zoom if math.isfinite(zoom) else None)


def _heads(profiles: list[Element]) -> dict[str, str]:
    """The first profile of each head, or of each channel of a recorder: names by token."""
    firsts: dict[object, Element] = {}
    for profile in profiles:
        head = profile.findtext(".//{*}NodeToken"), profile.findtext(".//{*}SourceToken")
        firsts.setdefault(head, profile)
    return {p.get("token", ""): p.findtext("{*}Name", "").strip() for p in firsts.values()}


def _choose(profiles: list[Element], wanted: str | None, heads: dict[str, str]) -> Element:
    if not profiles:
        raise EarshotError("it has no media profile; add one with PTZ in its own settings")
    for profile in profiles:
        if wanted in (None, profile.get("token"), profile.findtext("{*}Name", "").strip()):
            return profile
    raise EarshotError(f"it has no `profile` {wanted!r}; choose from {', '.join(map(repr, heads))}")


def _path(uri: str) -> str:
    parts = urlsplit(uri.strip())
    return f"/{parts.path.lstrip('/')}{'?' if parts.query else ''}{parts.query}"


def _port(uri: str) -> int:
    parts = urlsplit(uri.strip())
    with contextlib.suppress(ValueError):
        if parts.port:
            return parts.port
    return 443 if parts.scheme == "https" else 80


def _ranges(nodes: Element, profile: Element, space: str | None, zoom_space: str | None) -> Ranges:
    space = space or profile.findtext(".//{*}DefaultAbsolutePantTiltPositionSpace")  # sic
    zoom_space = zoom_space or profile.findtext(".//{*}DefaultAbsoluteZoomPositionSpace")
    travel = _described(nodes, "{*}AbsolutePanTiltPositionSpace", space)
    limits = _described(profile, "{*}PanTiltLimits/{*}Range", space)
    zoom = _described(nodes, "{*}AbsoluteZoomPositionSpace", zoom_space)
    in_degrees = "Degrees" in (space or "")
    return Ranges(
        pan=_span(travel, "X") or ((-180.0, 180.0) if in_degrees else (-1.0, 1.0)),
        tilt=_span(travel, "Y") or ((-90.0, 90.0) if in_degrees else (-1.0, 1.0)),
        zoom=_span(zoom, "X") or ((0.0, 1.0) if zoom is None and zoom_space else None),
        in_degrees=in_degrees,
        pan_limits=_span(limits, "X"),
        tilt_limits=_span(limits, "Y"),
    )


def _full_speed(node: Element) -> dict[str, dict[str, object]]:
    speed: dict[str, dict[str, object]] = {}
    for part, axes in (("PanTilt", "xy"), ("Zoom", "x")):
        space = _described(node, f"{{*}}{part}SpeedSpace", None)
        if space is not None and (span := _span(space, "X")):
            speed[part] = {
                **dict.fromkeys(axes, span[1]),
                "space": space.findtext("{*}URI").strip(),
            }
    return speed


def _described(parent: Element, path: str, space: str | None) -> Element | None:
    for description in parent.iterfind(f".//{path}"):
        uri = description.findtext("{*}URI", "").strip()
        if uri == space.strip() if space else "Generic" in uri:
            return description
    return None


def _span(description: Element | None, axis: str) -> Span | None:
    """None unless it is finite and has some width: endless pan is given as -INF to INF."""
    if description is None:
        return None
    low, high = (_number(description, f"{{*}}{axis}Range/{{*}}{end}") for end in ("Min", "Max"))
    return (low, high) if 0 < high - low < math.inf else None


def _number(parent: Element, path: str, attribute: str | None = None) -> float:
    """NaN if it is missing or is no number."""
    node = parent.find(path)
    try:
        return float(node.get(attribute) if attribute else node.text)
    except (AttributeError, TypeError, ValueError):
        return math.nan
