"""Reading a camera's replies, leniently: many break the schema in parts that do not matter here."""

import contextlib
import math
from urllib.parse import urlsplit

from lxml.etree import _Element as Element

from edge.act.camera.records import Position, Ranges, Span
from edge.errors import EarshotError


def read_position(status: Element) -> Position | None:
    pan, tilt, zoom = (
        _number(status, f".//{{*}}Position/{{*}}{part}", axis)
        for part, axis in (("PanTilt", "x"), ("PanTilt", "y"), ("Zoom", "x"))
    )
    if not abs(pan) + abs(tilt) < 1e6:  # NaN fails this too
        return None
    return Position(pan, tilt, zoom if math.isfinite(zoom) else None)


def list_heads(profiles: list[Element]) -> dict[str, str]:
    """The first profile of each head, or of each channel of a recorder: names by token."""
    firsts: dict[object, Element] = {}
    for profile in profiles:
        head = profile.findtext(".//{*}NodeToken"), profile.findtext(".//{*}SourceToken")
        firsts.setdefault(head, profile)
    return {p.get("token", ""): p.findtext("{*}Name", "").strip() for p in firsts.values()}


def choose_profile(profiles: list[Element], wanted: str | None, heads: dict[str, str]) -> Element:
    if not profiles:
        raise EarshotError("it has no media profile; add one with PTZ in its own settings")
    for profile in profiles:
        if wanted in (None, profile.get("token"), profile.findtext("{*}Name", "").strip()):
            return profile
    raise EarshotError(f"it has no `profile` {wanted!r}; choose from {', '.join(map(repr, heads))}")


def path_of(uri: str) -> str:
    parts = urlsplit(uri.strip())
    return f"/{parts.path.lstrip('/')}{'?' if parts.query else ''}{parts.query}"


def port_of(uri: str) -> int:
    parts = urlsplit(uri.strip())
    with contextlib.suppress(ValueError):
        if parts.port:
            return parts.port
    return 443 if parts.scheme == "https" else 80


def read_ranges(
    nodes: Element, profile: Element, space: str | None, zoom_space: str | None
) -> Ranges:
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


def full_speed(node: Element) -> dict[str, dict[str, object]]:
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
