"""Phones and mail, through Apprise to a real mail server and a web server."""

import json
import logging

import pytest

from edge.act.notify import Notifier
from edge.act.output import Picture
from edge.act.state import State
from edge.errors import EarshotError
from edge.site import parse_site
from tests.rigs.broker import free_port
from tests.rigs.camera_hall import wait_until
from tests.rigs.quirky_camera import JPEG, ManualClock
from tests.rigs.receivers import alarm, hung_port, mail_server, web_server

SITE = 'name = "High St"\n[rules]\ntime_zone = "Europe/Paris"\n[notify]\nurls_file = "phones"'


@pytest.fixture
def notifier_for(tmp_path):
    def build(*urls):
        (tmp_path / "phones").write_text("\ufeff# Guards\r\n\r\n" + " \r\n".join(urls), "utf-8")
        site, clock = parse_site(SITE, tmp_path / "site.toml"), ManualClock()
        notifier = Notifier(site.notify, site, (outcomes := []).append, clock)
        notifier.clock, notifier.outcomes = clock, outcomes
        return notifier

    return build


@pytest.fixture
def phone():
    with web_server() as server:
        server.url = f"json://127.0.0.1:{server.port}/"
        server.messages = lambda: [json.loads(request.body) for request in server.requests]
        yield server


def pass_time(notifier, seconds):
    for _ in range(seconds):
        notifier.clock.now_s += 1
        notifier.update(State())


def test_a_mail_says_what_where_and_when_and_the_picture_follows(notifier_for):
    shot = alarm(zone="<b>Till</b>\r\nBcc: x@example.org", position_m=(12.04, 7.0))
    with mail_server() as server, notifier_for(server.url) as notifier:
        notifier.publish(shot)
        notifier.attach(Picture(shot.id, "Dome", JPEG + b"picture"))
        wait_until(lambda: len(server.mails) == 2)
    first, second = server.mails
    assert first["Subject"] == "ALARM: gunshot at <b>Till</b> Bcc: x@example.org - High St"
    text = first.get_body(["plain"]).get_content()
    assert all(part in text for part in ("x 12.0 m, y 7.0 m", f"{shot.time:%M:%S} CE"))
    assert [part.get_content() for part in second.iter_attachments()] == [JPEG + b"picture"]


def test_a_confirmation_by_a_blurred_shot_still_says_where(notifier_for, phone):
    with notifier_for(phone.url) as notifier:
        notifier.publish(alarm(confirmed=True, position_m=None, likely_position_m=(12.0, 7.0)))
        wait_until(phone.messages)
    assert "x 12.0 m, y 7.0 m" in phone.messages()[0]["message"]


def test_a_hundred_alarms_are_one_message_and_a_few_updates(notifier_for, phone):
    with notifier_for(phone.url) as notifier:
        for number in range(1, 101):
            notifier.publish(
                alarm(number, "gunshot" if number > 1 else "scream", confirmed=number == 3)
            )
            notifier.attach(Picture(number, "Dome", JPEG))
            pass_time(notifier, 2)
        pass_time(notifier, 400)
        notifier.publish(alarm(101))
        wait_until(lambda: len(phone.requests) >= 8)
    grades = [message["title"].split(":")[0] for message in phone.messages()]
    assert grades == ["ALARM"] * 3 + ["CONFIRMED ALARM"] * 4 + ["ALARM"]
    assert "scream (1), gunshot (99)" in phone.messages()[-2]["message"]


def test_no_drill_or_test_holds_back_a_real_alarm(notifier_for, phone):
    with notifier_for(phone.url) as notifier:
        for number, marks in enumerate([{"drill": True}] * 2 + [{}, {"test": False}], 1):
            notifier.publish(alarm(number, **{"test": True} | marks))
        wait_until(lambda: len(phone.requests) == 4)
    grades = [message["title"].split(":")[0] for message in phone.messages()]
    assert grades == ["DRILL", "DRILL", "TEST", "ALARM"]


def test_a_hung_service_delays_no_other(notifier_for, phone):
    with (
        hung_port() as port,
        notifier_for(f"json://127.0.0.1:{port}?rto=600", phone.url) as notifier,
    ):
        notifier.publish(alarm())
        wait_until(lambda: notifier.outcomes)
    assert notifier.destinations == ["JSON (line 3)", "JSON (line 4)"]
    assert [(o.output, o.done) for o in notifier.outcomes] == [("JSON (line 4)", True)]


def test_a_refused_picture_does_not_keep_confirmed_waiting(notifier_for, phone):
    phone.statuses += [200, 413]
    with notifier_for(phone.url) as notifier:
        notifier.publish(alarm(1))
        notifier.attach(Picture(1, "Dome", JPEG))
        notifier.publish(alarm(2, confirmed=True))
        wait_until(lambda: len(notifier.outcomes) == 3)
    assert [outcome.done for outcome in notifier.outcomes] == [True, False, True]
    assert phone.messages()[2]["title"].startswith("CONFIRMED")


@pytest.mark.parametrize("url", ["json://a:hush@127.0.0.1:{}/hush", "nonesuch://hush"])
def test_check_names_the_line_that_fails_and_shows_no_secret(notifier_for, phone, capfd, url):
    logging.getLogger().addHandler(handler := logging.StreamHandler())
    with pytest.raises(EarshotError, match="line 4") as error:
        notifier_for(phone.url, url.format(free_port())).check()
    logging.getLogger().removeHandler(handler)
    assert "hush" not in str(error.value) + capfd.readouterr().err


def test_a_bad_file_is_a_fault_until_it_is_mended(notifier_for, phone, tmp_path):
    with notifier_for("nonesuch://") as notifier:
        wait_until(notifier.faults)
        (tmp_path / "phones").write_text(phone.url)
        notifier.publish(alarm())
        wait_until(lambda: phone.requests)
        assert notifier.faults() == []


def test_a_name_stays_text_for_a_service_that_reads_html(notifier_for, phone):
    with notifier_for(phone.url + "?format=html") as notifier:
        notifier.publish(alarm(zone="<b>Till</b>"))
        wait_until(lambda: phone.requests)
    assert "&lt;b&gt;Till" in phone.messages()[0]["message"]
