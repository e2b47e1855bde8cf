"""An ONVIF camera written by other people, ipycam, on a free loopback port.

Install it with `pip install --no-deps ipycam==1.3.0 opencv-python-headless`.
"""

import contextlib
import http.server
import ssl
import subprocess
import threading
import time
import types

from ipycam import CameraConfig, IPCameraHTTPHandler, ONVIFService, PTZController


@contextlib.contextmanager
def serving(handler, tls=None, port=0):
    """Serve on loopback, and give the port."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def certificate(path):
    """Self-signed, with its key beside it. Returns what a server needs to present it."""
    key = path.with_suffix(".key")
    command = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=camera "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*command.split(), "-keyout", key, "-out", path], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key)
    return context


@contextlib.contextmanager
def independent_camera(folder):
    """Give `port`, `section` (for a site file in `folder`), `ptz` and `moves`.

    `ptz.state` has the pan, tilt and zoom. `moves` has the same for each AbsoluteMove, after
    its `time.monotonic()`. By default pan is (heading - azimuth) / 180 and tilt is elevation / 90.
    """
    config = CameraConfig(local_ip="127.0.0.1", username="operator", password="sésame 1")
    ptz, moves = PTZController(), []
    ptz.stop()  # its thread serves only ContinuousMove
    ptz.add_hardware_handler(
        types.SimpleNamespace(on_absolute_move=lambda *to: moves.append((time.monotonic(), *to)))
    )
    service = ONVIFService(config, ptz)
    service._templates["envelope"] = service._templates["envelope"].replace(
        "xmlns:tt=", 'xmlns:ptz="http://www.onvif.org/ver20/ptz/wsdl" xmlns:tt='
    )  # it uses this prefix without declaring it

    class Handler(IPCameraHTTPHandler):
        camera = types.SimpleNamespace(config=config, onvif=service)

        def handle(self):
            with contextlib.suppress(ConnectionError):  # a read-back may be abandoned for a move
                super().handle()

    (folder / "camera.secret").write_text(config.password + "\n", encoding="utf-8")
    with serving(Handler) as port:
        config.onvif_port = port
        section = (
            f'[[camera]]\nhost = "127.0.0.1"\nport = {port}\nusername = "operator"\n'
            'password_file = "camera.secret"\nposition_m = [4.0, 0.5, 3.0]\nheading_deg = 90.0\n'
        )
        yield types.SimpleNamespace(port=port, section=section, ptz=ptz, moves=moves)
