"""`earshot run`, `check` and `drill`, with a camera, an alarm centre, a webhook and mail."""

import json
import types

import numpy as np
import pytest

from edge.cli import drill, main
from edge.simulate.sounds import gunshot
from tests.rigs.camera_hall import wait_until
from tests.rigs.process import Process
from tests.rigs.quirky_camera import JPEG, PASSWORD, quirky_camera
from tests.rigs.receivers import alarm_centre, mail_server, web_server

SECTIONS = """
[[zone]]
name = "Door"
corners_m = [[9, 4], [15, 10]]

[[camera]]
host = "127.0.0.1"
port = {camera.port}
username = "operator"
password_file = "camera.secret"
position_m = [4.0, 0.5, 3.0]

[[webhook]]
url = "http://127.0.0.1:{web.port}/hook"

[journal]
path = "events.db"
keep_pictures = true

[notify]
urls_file = "phones.secret"
"""


@pytest.fixture
def site(tmp_path):
    with (
        quirky_camera(profile_t=True, login="digest") as camera,
        alarm_centre(tmp_path) as centre,
        web_server() as web,
        mail_server() as mail,
    ):
        (tmp_path / "camera.secret").write_text(PASSWORD, encoding="utf-8")
        (tmp_path / "phones.secret").write_text(mail.url)
        with Process(tmp_path, SECTIONS.format(camera=camera, web=web) + centre.section) as box:
            yield types.SimpleNamespace(box=box, centre=centre, web=web, mails=mail.mails)


def test_a_drill_and_then_a_shot_reach_everyone_and_only_the_shot_is_an_alarm(
    site, monkeypatch, capsys
):
    box = site.box
    box.feed(box.scene(3))
    wait_until(lambda: box.client.status().cameras[0].connected, timeout_s=120)
    monkeypatch.setattr(drill, "SETTLE_S", 0)
    assert main(["drill", "--config", str(box.site_file), "--at", "12", "7"]) == 0
    wait_until(lambda: len(site.mails) == 2)
    assert (any(box.levels("alarm")), box.client.status().alarm) == (False, None)

    box.feed(box.scene(3, "gunshot", gunshot(np.random.default_rng(0)), (7, 4, 1.5)))
    wait_until(lambda: len(site.mails) == 4 and "UA001" in site.centre.signals())
    codes = [signal[:2] for signal in site.centre.signals()]
    assert [code for code in codes if code in ("RX", "UA", "HA")] == ["RX", "UA"]
    events = [json.loads(request.body) for request in site.web.requests]
    marks = [(event["drill"], event["confirmed"], event["zone"]) for event in events]
    assert marks == [(True, False, "Door"), (False, False, None)]
    assert [mail["Subject"][:5] for mail in site.mails] == ["DRILL", "DRILL", "ALARM", "ALARM"]
    assert next(site.mails[3].iter_attachments()).get_content().startswith(JPEG)
    wait_until(lambda: len(list(box.site_file.parent.rglob("*.jpg"))) == 2)

    site.web.statuses.append(404)
    assert main(["drill", "--config", str(box.site_file)]) == 1
    assert "webhook 1" in capsys.readouterr().err
