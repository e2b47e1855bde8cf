"""One camera's pan, tilt and zoom service, in the camera's own units."""

import contextlib
from typing import Any

from lxml.etree import _Element as Element

from edge.act.camera import replies
from edge.act.camera.lockout import Lockout
from edge.act.camera.records import Position, Refused
from edge.act.camera.session import NAMESPACES, NOTHING, Session
from edge.errors import EarshotError
from edge.site.camera import Camera

JPEG_START = b"\xff\xd8\xff"


class Ptz:
    """Connects when made. Calls raise Refused if it declines and EarshotError if it is lost."""

    def __init__(self, camera: Camera, lockout: Lockout) -> None:
        self._camera, self._session = camera, Session(camera, lockout)
        self.presets: dict[str, str] | None = None  # tokens by lower-case name, if it lists them
        self._picture_refusal: str | None = None
        try:
            self._find_services()
            profiles = self._list_profiles()
            self.heads = replies.list_heads(profiles)
            self._profile = replies.choose_profile(profiles, camera.profile, self.heads)
            self.profile = self._profile.get("token", "")
            self.describe()
        except EarshotError as error:
            self.close()
            if isinstance(error, Refused):
                raise EarshotError(f"{error}; check that ONVIF is switched on") from error
            raise

    def describe(self) -> None:
        """Read its spaces, travel, speed and presets. Defaults stand in for what it withholds."""
        ask, unanswered = self._session.ask, self._session.unanswered
        # Move in the space that it reports in, so that the two can be compared.
        status = ask("ptz", "GetStatus", ProfileToken=self.profile)
        self.first_position = replies.read_position(status)
        self._space, self._zoom_space = (
            next((node.get("space") for node in status.iterfind(f".//{{*}}Position/{part}")), None)
            for part in ("{*}PanTilt", "{*}Zoom")
        )
        nodes = ask("ptz", "GetNodes", optional=True)
        own = self._profile.findtext(".//{*}NodeToken", "").strip()
        node = next((n for n in nodes.iterfind("{*}PTZNode") if n.get("token") == own), nodes)
        self.ranges = replies.read_ranges(node, self._profile, self._space, self._zoom_space)
        self._full_speed = replies.full_speed(node)
        if self._camera.presets_m or self._camera.home_preset:
            presets = ask("ptz", "GetPresets", optional=True, ProfileToken=self.profile)
            if presets is not NOTHING:
                self.presets = {
                    name.strip().casefold(): preset.get("token")
                    for preset in presets.iterfind(".//{*}Preset[@token]")
                    for name in (preset.get("token"), preset.findtext("{*}Name", ""))
                }
        self.described = self._session.unanswered == unanswered  # or it is worth another try

    def position(self) -> Position | None:
        """None from a camera that does not say. Its MoveStatus is often wrong, so is not read."""
        status = self._session.ask("ptz", "GetStatus", ProfileToken=self.profile)
        if status is NOTHING:
            self._list_profiles()  # which raises if the whole camera is lost
        return replies.read_position(status)

    def move(self, to: Position) -> None:
        # Four places are a fiftieth of a degree, and never need an exponent.
        vector = {"PanTilt": {"x": round(to.pan, 4), "y": round(to.tilt, 4), "space": self._space}}
        if to.zoom is not None:
            with contextlib.suppress(Refused):  # its zoom may exist only on paper
                zoom = {"x": round(to.zoom, 4), "space": self._zoom_space}
                self._call_at_full_speed("AbsoluteMove", Position={**vector, "Zoom": zoom})
                return
        self._call_at_full_speed("AbsoluteMove", Position=vector)

    def go_to_preset(self, name: str) -> None:
        self._call_at_full_speed(
            "GotoPreset", PresetToken=(self.presets or {}).get(name.casefold(), name)
        )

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
            port = replies.port_of(uri) if replies.port_of(uri) != self._advertised_port else None
            reply = self._session.fetch(replies.path_of(uri), port)
            if reply.status in (401, 403):
                advice = "" if self._camera.https else "; if it wants a Basic login, set `https`"
                raise Refused(f"it refuses this user its picture{advice}")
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

    def _call_at_full_speed(self, operation: str, **fields: Any) -> None:
        """With no speed a camera takes its default, which may be a tenth of its fastest."""
        if self._full_speed:
            with contextlib.suppress(Refused):
                self._call(operation, Speed=self._full_speed, **fields)
                return
        self._call(operation, **fields)

    def _find_services(self) -> None:
        """Profile T lists them with GetServices; older cameras only with GetCapabilities."""
        listed = self._session.ask("device", "GetServices", IncludeCapability="false")
        addresses = {
            name: service.findtext("{*}XAddr", "")
            for service in listed.iterfind("{*}Service")
            for name in ("media", "media2", "ptz")
            if service.findtext("{*}Namespace", "").strip() == NAMESPACES[name]
        }
        if "ptz" not in addresses or len(addresses) < 2:
            listed = self._session.call("device", "GetCapabilities", Category="All")
            for name in ("Media", "PTZ"):
                addresses[name.lower()] = listed.findtext(f".//{{*}}{name}/{{*}}XAddr", "")
        # Only the path: behind NAT or after a change of address, the advertised host is wrong.
        self._session.paths |= {
            name: replies.path_of(uri) for name, uri in addresses.items() if uri.strip()
        }
        self._advertised_port = replies.port_of(addresses["ptz"])
        self._media = "media" if "media" in addresses else "media2"

    def _list_profiles(self) -> list[Element]:
        """Those with PTZ, if any. Where there is also Media2, Media may list none."""
        if self._media == "media" and "media2" in self._session.paths:
            profiles = self._session.ask("media", "GetProfiles")
            if with_ptz := profiles.findall(".//{*}Profiles[{*}PTZConfiguration]"):
                return with_ptz
        self._media = "media2" if "media2" in self._session.paths else "media"
        kinds: dict[str, Any] = {"Type": "All"} if self._media == "media2" else {}
        listed = self._session.call(self._media, "GetProfiles", **kinds).findall(".//{*}Profiles")
        return [each for each in listed if each.find(".//{*}NodeToken") is not None] or listed
