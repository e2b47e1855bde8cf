"""A small ONVIF camera on loopback with each of the faults of real ones, to be switched on.

It shares no code with the product. Its motors run on `clock`, which the test advances.
"""

import base64
import contextlib
import dataclasses
import hashlib
import http.server
import math
import re
import threading
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime
from urllib.request import parse_http_list, parse_keqv_list
from xml.etree import ElementTree

from tests.rigs.camera import serving

SPACES = "http://www.onvif.org/ver10/tptz/PanTiltSpaces/"
ZOOM_SPACE = "http://www.onvif.org/ver10/tptz/ZoomSpaces/PositionGenericSpace"
USERNAME, PASSWORD = "operator", "sésame 1"
MEDIA2 = "http://www.onvif.org/ver20/media/wsdl"
JPEG = b"\xff\xd8\xff"


class ManualClock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


@dataclasses.dataclass
class QuirkyCamera:
    clock: ManualClock = dataclasses.field(default_factory=ManualClock)
    port: int = 0
    # The login.
    # "shy digest" challenges only a request without a token; "false digest" takes only tokens.
    login: str = "token"  # or "digest"
    password: str = PASSWORD
    locks_after: float = 5  # bad logins in a row, as Hikvision's do
    digest_algorithm: str = "MD5"
    nonce: str = "first"
    skew_s: float = 0.0
    clock_needs_login: bool = False
    sends_date: bool = False
    # What it advertises.
    advertised_port: int | None = None
    profile_t: bool = False  # only GetServices and Media2
    other_heads: tuple = ()  # their profiles' names; they follow its own, "main"
    snapshot_port: int | None = None
    snapshot_login: str = "digest"  # or "basic"
    space: str = "PositionGenericSpace"
    pan_units: tuple = (-1, 1)
    tilt_units: tuple = (-1, 1)
    tilt_limits: tuple | None = None
    advertises_absolute: bool = True
    advertises_speed: bool = False
    # What it does.
    pan_deg: tuple = (-180, 180)  # at the ends of `pan_units`, to the right of straight ahead
    tilt_deg: tuple = (-90, 90)
    hidden_pan_stop: float = math.inf
    units_per_s: float = math.inf
    obeys_absolute: bool = True
    has_zoom: bool = True
    takes_speed: bool = True
    reports_position: bool = True
    reports_only_at_rest: bool = False
    presets: dict = dataclasses.field(default_factory=dict)  # name: (pan, tilt, zoom)
    refuses: tuple = ()
    hangs_on: tuple = ()
    hangs_up_on: tuple = ()
    garbles: tuple = ()
    drops_idle_links: bool = False
    garbage: bytes | None = None  # sent in place of every reply

    def __post_init__(self):
        self.requests, self.texts, self.links = [], [], 0
        self.bad_logins, self.other_moves = 0, []
        self.speed = None  # of pan, as last asked for
        self.released = threading.Event()
        self._start, self.goal, self._sent_s = (0, 0, 0), (0, 0, 0), 0.0

    @property
    def position(self):
        if self.units_per_s == math.inf:
            return self.goal
        reach = self.units_per_s * (self.clock() - self._sent_s)
        return tuple(
            min(max(end, start - reach), start + reach)
            for start, end in zip(self._start, self.goal, strict=True)
        )

    @property
    def angles_deg(self):
        """The true pan and tilt of its lens."""
        pan, tilt, _ = self.position
        return _map(pan, self.pan_units, self.pan_deg), _map(tilt, self.tilt_units, self.tilt_deg)

    def go(self, pan, tilt, zoom=0.0):
        self._start, self._sent_s = self.position, self.clock()
        self.goal = (min(pan, self.hidden_pan_stop), tilt, zoom)

    def steer_deg(self, pan_deg, tilt_deg):
        """As a person at its own controls would."""
        low = min(self.pan_deg)
        pan = _map(low + (pan_deg - low) % 360, self.pan_deg, self.pan_units)
        self.go(pan, _map(tilt_deg, self.tilt_deg, self.tilt_units))

    def answer(self, text, authorization):
        """The status, the extra headers and the body."""
        envelope = ElementTree.fromstring(text)
        request = envelope.find("{*}Body")[0]
        name = request.tag.split("}")[1]
        self.texts.append(f"{authorization}\n{text}")
        if name != "GetSystemDateAndTime" or self.clock_needs_login:
            token = envelope.find(".//{*}UsernameToken")
            if self.login in ("token", "false digest"):
                good = self._token_is_good(token)
            else:
                good = self._digest_is_good(authorization, "POST")
            if not self._admits(good, tried=token is not None or authorization):
                if self.login == "token" or (self.login == "shy digest" and token is not None):
                    return 400, {}, _fault("ter:NotAuthorized")
                return 401, self._challenge(), ""
        self.requests.append(name)
        if (speed := request.find("{*}Speed/{*}PanTilt")) is not None:
            if not (self.advertises_speed and self.takes_speed):
                return 400, {}, _fault("ter:InvalidSpeed")
            self.speed = float(speed.get("x"))
        if name in self.hangs_on:
            self.released.wait()
        if name in self.hangs_up_on:
            raise ConnectionResetError
        if name in self.garbles:
            return 200, {}, "<\x00&"
        lacks = "GetCapabilities" if self.profile_t else "GetServices"
        in_media = "/media/" in request.tag
        try:
            if name in (*self.refuses, lacks) or (
                in_media and (MEDIA2 in request.tag) != self.profile_t
            ):
                raise LookupError("ter:ActionNotSupported")
            return 200, {}, f"<{name}Response>{getattr(self, name)(request) or ''}</{name}Response>"
        except LookupError as error:
            return 500, {}, _fault(error)

    def snapshot(self, authorization):
        """Its picture says where it was pointing."""
        self.texts.append(f"{authorization}")
        if self.snapshot_login == "basic":
            right = "Basic " + base64.b64encode(f"{USERNAME}:{self.password}".encode()).decode()
            if not self._admits(authorization == right, tried=authorization):
                return 401, {"WWW-Authenticate": 'Basic realm="cam"'}, b""
        elif not self._admits(self._digest_is_good(authorization, "GET"), tried=authorization):
            return 401, self._challenge(), b""
        self.requests.append("snapshot")
        if "snapshot" in self.hangs_on:
            self.released.wait()
        picture = JPEG + repr(self.angles_deg).encode()
        return 200, {}, b"<html>" if "snapshot" in self.garbles else picture

    def _admits(self, good, tried):
        if self.bad_logins >= self.locks_after:
            return False
        self.bad_logins = 0 if good else self.bad_logins + bool(tried)
        return good

    def _challenge(self):
        offer = f'realm="cam", nonce="{self.nonce}", algorithm={self.digest_algorithm}'
        return {"WWW-Authenticate": f'Digest qop="auth", {offer}'}

    def now(self):
        return datetime.now(timezone.utc) + timedelta(seconds=self.skew_s)

    def _token_is_good(self, token):
        if token is None:
            return False
        user, digest, nonce, created = (
            token.findtext(f"{{*}}{tag}") for tag in ("Username", "Password", "Nonce", "Created")
        )
        right = hashlib.sha1(base64.b64decode(nonce) + (created + self.password).encode()).digest()
        age = self.now() - datetime.fromisoformat(created.replace("Z", "+00:00"))
        fresh = created.endswith("Z") and abs(age.total_seconds()) < 10
        return fresh and user == USERNAME and base64.b64decode(digest) == right

    def _digest_is_good(self, authorization, method):
        def hashed(*parts):
            algorithm = self.digest_algorithm.replace("-", "")
            return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

        if not authorization:
            return False
        said = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
        secret, call = hashed(USERNAME, "cam", self.password), hashed(method, said["uri"])
        return said["response"] == hashed(
            secret, self.nonce, said["nc"], said["cnonce"], "auth", call
        )

    def GetSystemDateAndTime(self, request):
        return self.now().strftime(
            "<UTCDateTime><Time><Hour>%H</Hour><Minute>%M</Minute><Second>%S</Second></Time>"
            "<Date><Year>%Y</Year><Month>%m</Month><Day>%d</Day></Date></UTCDateTime>"
        )

    def GetCapabilities(self, request):
        root = f"http://127.0.0.1:{self.advertised_port or self.port}/onvif"
        return "".join(f"<{s}><XAddr>{root}/{s}</XAddr></{s}>" for s in ("Media", "PTZ"))

    def GetServices(self, request):
        return "".join(
            f"<Service><Namespace>{namespace}</Namespace>"
            f"<XAddr>http://127.0.0.1:{self.port}/onvif/{name}</XAddr></Service>"
            for name, namespace in (("Media2", MEDIA2), ("PTZ", MEDIA2.replace("media", "ptz")))
        )

    def GetProfiles(self, request):
        limits = self._ranges(self.tilt_limits) if self.tilt_limits else ""
        heads = {"main": "own", "substream": "own"} | {name: name for name in self.other_heads}
        profiles = '<Profiles token="fixed"/>'
        for token, node in heads.items():
            ptz = f"<NodeToken>{node}</NodeToken>"
            ptz += f"<PanTiltLimits><Range>{limits}</Range></PanTiltLimits>"
            if not self.profile_t:
                ptz = f"<PTZConfiguration>{ptz}</PTZConfiguration>"
            else:  # Media2 gives only the configurations that are asked for
                asked = {kind.text for kind in request.iterfind("{*}Type")} & {"All", "PTZ"}
                ptz = f"<Configurations><PTZ>{ptz}</PTZ></Configurations>" if asked else ""
            profiles += f'<Profiles token="{token}"><Name>{token} view</Name>{ptz}</Profiles>'
        return profiles

    def GetSnapshotUri(self, request):
        port = self.snapshot_port or self.advertised_port or self.port
        uri = f"<Uri>http://127.0.0.1:{port}/picture?channel=1&amp;key=hush</Uri>"
        return uri if self.profile_t else f"<MediaUri>{uri}</MediaUri>"

    def GetNodes(self, request):
        tag = "AbsolutePanTiltPositionSpace"
        own = self.advertises_absolute * f"<{tag}>{self._ranges(self.tilt_units)}</{tag}>"
        own += self.advertises_speed * (
            f"<PanTiltSpeedSpace><URI>{SPACES}GenericSpeedSpace</URI>"
            "<XRange><Min>0</Min><Max>1</Max></XRange></PanTiltSpeedSpace>"
        )
        other = f"<{tag}>{self._ranges((5, 6))}</{tag}>"
        return f'<PTZNode token="other">{other}</PTZNode><PTZNode token="own">{own}</PTZNode>'

    def GetStatus(self, request):
        late = self.reports_only_at_rest and self.position != self.goal
        pan, tilt, zoom = self._start if late else self.position
        return self.reports_position and (
            f'<Position><PanTilt x="{pan}" y="{tilt}" space="{SPACES}{self.space}"/>'
            f'<Zoom x="{zoom}" space="{ZOOM_SPACE}"/></Position>'
            "<MoveStatus><PanTilt>IDLE</PanTilt></MoveStatus>"  # whatever it is doing
        )

    def GetPresets(self, request):
        return "".join(
            f'<Preset token="{token}"><Name>{name}</Name></Preset>'
            for token, name in enumerate(self.presets)
        )

    def AbsoluteMove(self, request):
        to, zoom = request.find(".//{*}PanTilt"), request.find(".//{*}Zoom")
        pan, tilt = float(to.get("x")), float(to.get("y"))
        if (profile := request.findtext("{*}ProfileToken")) in self.other_heads:
            self.other_moves.append(profile)
            return
        (left, right), (down, up) = self.pan_units, self.tilt_limits or self.tilt_units
        if not (left <= pan <= right and down <= tilt <= up):
            raise LookupError("ter:InvalidPosition")
        if to.get("space", SPACES + self.space) != SPACES + self.space:
            raise LookupError("ter:SpaceNotSupported")
        if profile != "main" or (zoom is not None and not self.has_zoom):
            raise LookupError("ter:InvalidArgVal")
        if self.obeys_absolute:
            self.go(pan, tilt, self.goal[2] if zoom is None else float(zoom.get("x")))

    def GotoPreset(self, request):
        by_token = {str(token): to for token, to in enumerate(self.presets.values())}
        self.go(*by_token[request.findtext("{*}PresetToken")])

    def GotoHomePosition(self, request):
        self.go(0, 0, 0)

    def _ranges(self, tilt_units):
        return f"<URI>{SPACES}{self.space}</URI>" + "".join(
            f"<{axis}Range><Min>{low}</Min><Max>{high}</Max></{axis}Range>".replace("inf", "INF")
            for axis, (low, high) in (("X", self.pan_units), ("Y", tilt_units))
        )


@contextlib.contextmanager
def quirky_camera(tls=None, **quirks):
    camera = QuirkyCamera(**quirks)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self):
            camera.links += 1
            with contextlib.suppress(OSError):
                super().handle()

        def do_POST(self):
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.close_connection = camera.drops_idle_links or camera.garbage is not None
            if camera.garbage is not None:
                self.wfile.write(camera.garbage)
                return
            status, headers, body = camera.answer(text, self.headers["Authorization"])
            body = re.sub("<(/?)", r"<\1s:", f"<Body>{body}</Body>")  # any namespace will do
            body = f'<s:Envelope xmlns:s="urn:camera">{body}</s:Envelope>'.encode()
            self.reply(status, headers, body)

        def do_GET(self):
            if self.path == "/picture?channel=1&key=hush":
                self.reply(*camera.snapshot(self.headers["Authorization"]))
            else:
                self.reply(404, {}, b"")

        def reply(self, status, headers, body):
            if camera.sends_date:
                headers["Date"] = format_datetime(camera.now(), usegmt=True)
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with serving(Handler, tls, camera.port) as camera.port:
        try:
            yield camera
        finally:
            camera.released.set()


def _fault(code):
    return f"<Fault><Code><Subcode><Value>{code}</Value></Subcode></Code></Fault>"


def _map(value, old, new):
    return new[0] + (new[1] - new[0]) * (value - old[0]) / (old[1] - old[0])
