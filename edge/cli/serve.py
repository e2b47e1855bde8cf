"""`earshot serve`: the live view and the review pages, in a process of their own."""

import argparse
import logging
import signal
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

from msgspec.structs import replace

from edge.cli.site_option import add_site_option
from edge.errors import EarshotError
from edge.listen.client import Client
from edge.site import Site, load_site
from edge.view.access import Access, load_access
from edge.view.server import serving

FOLLOW_S = 1.0

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--host", help="in place of `view.host`; beyond loopback needs a password")
    parser.add_argument("--port", type=int, help="in place of `view.port`; 0 takes any free port")


def run(arguments: argparse.Namespace) -> None:
    """Follows the site file and its passwords. A bad edit leaves the old settings in force."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    client, port, complaint = Client(arguments.config, timeout_s=2), 0, ""
    with ExitStack() as server:

        def serve(site: Site, access: Access) -> None:
            nonlocal port
            server.close()
            site = replace(site, view=replace(site.view, port=site.view.port or port))
            url = server.enter_context(serving(site, client.status, arguments.config, access))
            port = urlsplit(url).port or 0
            certificate = f"Its certificate's SHA-256 is {access.fingerprint}\n" * bool(access.tls)
            print(f"Live view at {url}\n{certificate}", end="", flush=True)

        serve(*(served := _settings(arguments)))
        refused = None
        while not stop.wait(FOLLOW_S):
            try:
                if (wanted := _settings(arguments)) not in (served, refused):
                    try:
                        serve(*wanted)
                    except EarshotError:
                        refused = wanted
                        serve(*served)
                        raise
                    served, refused = wanted, None
                complaint = ""
            except EarshotError as error:
                if complaint != (complaint := str(error)):
                    log.error("%s; the old settings stay in force", error)


def _settings(arguments: argparse.Namespace) -> tuple[Site, Access]:
    site = load_site(arguments.config)
    if arguments.port is not None:
        if not 0 <= arguments.port <= 65535:
            raise EarshotError("--port takes a number from 0 to 65535")
        site.view.port = arguments.port
    site.view.host = arguments.host or site.view.host
    return site, load_access(site, arguments.config)
