import socket
import subprocess
import sys
import unicodedata
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect
from werkzeug.exceptions import TooManyRequests

from edge.durable import write_whole
from edge.errors import EarshotError
from edge.install.checks import Checks
from edge.listen.status import Status
from edge.site import Site
from edge.site.view import View
from edge.view.access import PasswordCheck, check_access, load_access
from edge.view.server import serving
from tests.rigs.broker import free_port
from tests.rigs.browser import watched_page
from tests.rigs.listener import MONDAY_NOON

PASSWORD = "żółta: łódź podwodna"


def served(**view):
    site = Site(view=View(**{"port": 0} | view))
    return serving(site, lambda: Status(site="", time=MONDAY_NOON))


def answer_to(url, method="GET", **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **options)


def answer(*words, **options):
    return answer_to(*words, **options).status_code


def test_it_binds_to_loopback_and_only_reads():
    with served() as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert [answer(url + path) for path in ("", "status", "site.toml")] == [200, 200, 404]
        assert {answer(url, method) for method in ("POST", "PUT", "DELETE")} == {405}


def test_it_answers_only_to_its_own_names():
    own = ["localhost:9000", "[::1]", "Hall.example:8750"]
    foreign = ["other.example", "localhost.other.example", "192.0.2.1", "[", ""]
    with served(names=["hall.example"]) as url:
        answers = [answer(url + "status", headers={"Host": host}) for host in own + foreign]
    assert answers == [200] * len(own) + [403] * len(foreign)


def test_a_password_guards_the_page_and_the_status(tmp_path):
    (tmp_path / "secret").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    with served(password_file=tmp_path / "secret") as url:
        assert {answer(url), answer(url + "status"), answer(url, auth=("guard", "no"))} == {401}
        assert answer(url, headers={"Authorization": "Basic é"}) == 401
        assert answer(url + "status", auth=("guard", PASSWORD.encode())) == 200


def test_an_open_address_needs_a_real_password_before_anything_is_bound(tmp_path):
    (tmp_path / "secret").write_text("\n")
    with pytest.raises(EarshotError, match="password_file"), served(host="0.0.0.0"):
        pass
    with (
        pytest.raises(EarshotError, match="12 characters"),
        served(password_file=tmp_path / "secret"),
    ):
        pass


def test_an_accent_matches_however_it_was_written_and_a_second_line_is_refused(tmp_path):
    pasted = unicodedata.normalize("NFD", PASSWORD).replace(" ", "\N{NO-BREAK SPACE}")
    (secret := tmp_path / "secret").write_text(pasted, "utf-8")
    with served(password_file=secret) as url:
        assert answer(url, auth=("guard", PASSWORD.encode())) == 200
    secret.write_text(f"# for the guards\n{PASSWORD}", "utf-8")
    with pytest.raises(EarshotError, match="on one line"), served(password_file=secret):
        pass


def test_a_check_tries_the_certificate_and_on_a_box_who_may_read_it(tmp_path, monkeypatch):
    site_file, own = tmp_path / "site.toml", tmp_path / "site.state/view.pem"
    load_access(Site(view=View(https=True)), site_file)
    site = Site(view=View(certificate_file=own))
    assert check_access(site, site_file) == "HTTPS on 127.0.0.1; a certificate until 9999-12-31"
    monkeypatch.setattr("edge.view.access.BOX_SITE_FILE", site_file)
    with pytest.raises(EarshotError, match="cannot read"):
        check_access(site, site_file)


def test_the_check_command_tries_the_passwords(tmp_path):
    hub = "[mqtt]\nhost = '127.0.0.1'\nport = %d\n[[box]]\nname = 'a'\nposition_m = [1, 1, 3]\n"
    (tmp_path / "site.toml").write_text(hub % free_port() + "[view]\npassword_file = 'secret'")
    (tmp_path / "secret").write_text("short")
    [view] = (result for result in Checks(tmp_path / "site.toml").run() if result.part == "view")
    assert (view.state, "12 characters" in view.text) == ("failed", True)


def test_a_busy_port_is_named():
    with served() as url, pytest.raises(EarshotError, match=rf"{urlsplit(url).port}: .* in use"):
        served(port=urlsplit(url).port).__enter__()


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("edge.cli.serve", {"numba", "ai_edge_litert"}),
        ("edge.listen.assembly", {"jinja2", "flask", "cheroot", "PIL", "edge.view"}),
    ],
)
def test_the_view_and_the_listener_do_not_load_each_other(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not absent & set(loaded)


def test_guessing_is_limited_but_a_page_with_the_old_password_locks_nobody_out():
    check = PasswordCheck(lambda: now_s)
    now_s = 0
    assert not any(check.passes("guard", "", "the old one", PASSWORD) for _ in range(50))
    assert not any(check.passes("other", "", str(guess), PASSWORD) for guess in range(10))
    assert check.passes("guard", "", PASSWORD, PASSWORD)
    with pytest.raises(TooManyRequests):
        check.passes("other", "", PASSWORD, PASSWORD)
    now_s = 301
    assert check.passes("other", "", PASSWORD, PASSWORD)


def test_https_keeps_its_certificate_and_a_silent_caller_holds_up_nobody(tmp_path):
    site, own = Site(view=View(port=0, https=True)), tmp_path / "site.state/view.pem"
    first = load_access(site, tmp_path / "site.toml")
    given = Site(view=View(port=0, certificate_file=own))
    assert first == load_access(site, tmp_path / "site.toml") == load_access(given, Path("other"))
    assert own.stat().st_mode & 0o077 == 0
    with (
        serving(given, lambda: Status(site="", time=MONDAY_NOON)) as url,
        socket.create_connection(("127.0.0.1", urlsplit(url).port)) as silent,
    ):
        assert answer(url + "status", verify=own) == 200
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):  # it is still open, so it was not waited out
            silent.recv(1)


def test_the_command_follows_edits_and_outlives_bad_ones(browser, tmp_path):
    site_file, secret = tmp_path / "site.toml", tmp_path / "secret"
    site_file.write_text('name = "Before"\n[view]\npassword_file = "secret"')
    secret.write_text("the old password")
    command = [sys.executable, "-m", "edge", "serve", "--config", site_file, "--port", "0"]
    login = {"username": "guard", "password": "the old password"}
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as server,
        watched_page(browser, http_credentials=login) as page,
    ):
        try:
            page.goto(url := server.stdout.readline().split()[-1])
            expect(page.locator("#banner")).to_contain_text("No listener is running")
            write_whole(site_file, site_file.read_bytes().replace(b"Before", b"After"))
            expect(page.locator("h1")).to_have_text("After")
            server.stdout.readline()

            write_whole(secret, b"short")
            assert "12 characters or more; the old settings stay" in server.stderr.readline()
            assert answer(url, auth=("guard", "the old password")) == 200

            write_whole(secret, b"the new password")
            server.stdout.readline()
            answers = [answer(url, auth=("", f"the {age} password")) for age in ("old", "new")]
            assert answers == [401, 200]
            expect(page.locator("#banner strong")).to_have_text("Sign in again")
        finally:
            server.terminate()
        page.complaints[:] = [line for line in page.complaints if "Failed to load" not in line]
