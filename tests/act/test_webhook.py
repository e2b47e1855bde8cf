import json
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from edge.act import webhook
from edge.act.state import State
from edge.act.webhook import WebhookOutput
from edge.errors import EarshotError
from edge.site import parse_site
from tests.rigs.broker import free_port
from tests.rigs.camera import certificate
from tests.rigs.camera_hall import wait_until
from tests.rigs.receivers import alarm, web_server

MANUAL = (Path(__file__).parents[2] / "docs/outputs.md").read_text()
AWKWARD = """Tom's "café" <b>&amp; ]]> a=b&c/../?#%41 \\ $label {0} 金"""


@pytest.fixture
def server():
    with web_server() as server:
        yield server


@pytest.fixture
def hook(server, tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES_S", (0, 0, 0))

    def build(keys='url = "SERVER/"'):
        text = "[[webhook]]\n" + keys.replace("SERVER", f"http://127.0.0.1:{server.port}")
        done = []
        [section] = parse_site(text, tmp_path / "site.toml").webhooks
        output = WebhookOutput("webhook 1", section, "Branch", done.append)
        output.done = done
        return output

    return build


def send(output, event):
    with output:
        output.publish(event)
        wait_until(lambda: output.done)
    return output.done[0].action


def recipe(title):
    keys = re.search(rf"### {title}.*?\[\[webhook\]\]\n(.*?)```", MANUAL, re.DOTALL)[1]
    return re.sub(r"http://[\d.:]+", "SERVER", keys)


def test_an_alarm_is_sent_as_json_once_and_again_when_confirmed(hook, server):
    shot = alarm(zone="Counter")
    with hook() as output:
        for event in (shot, replace(shot, end_s=1), replace(shot, confirmed=True)):
            output.publish(event)
        wait_until(lambda: len(output.done) == 2)
    events = [json.loads(request.body) for request in server.requests]
    assert [(e["zone"], e["confirmed"]) for e in events] == [("Counter", False), ("Counter", True)]


def test_lesser_sounds_are_sent_only_if_asked_for(hook):
    shout = alarm(label="shout", alarm=False)
    assert not hook().wants(shout, State())
    assert hook('url = "SERVER"\nsend = "notified"').wants(shout, State())


@pytest.mark.parametrize(
    ("form", "body", "read"),
    [
        ("json", '{"z": "$zone"}', lambda body: json.loads(body)["z"]),
        ("xml", "<z>$zone</z>", lambda body: ElementTree.fromstring(body).text),
        ("xml", '<a z="$zone"/>', lambda body: ElementTree.fromstring(body).get("z")),
        ("form", "z=$zone&y=1", lambda body: parse_qs(body.decode())["z"][0]),
        ("text", "$zone", bytes.decode),
    ],
)
def test_a_name_stays_text_in_each_body_and_in_the_url(hook, server, form, body, read):
    keys = f"url = 'SERVER/a/$zone/$room/b?q=$zone'\nformat = '{form}'\nbody = '{body}'"
    send(hook(keys), alarm(zone=f"{AWKWARD}\r\n\0.", room=".."))
    [request] = server.requests
    url, name = urlsplit(request.path), f"{AWKWARD}   ."
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", name, "_", "b"]
    assert (read(request.body), parse_qs(url.query)) == (name, {"q": [name]})


def test_the_milestone_recipe_gives_an_analytics_event(hook, server):
    send(hook(recipe("Milestone")), shot := alarm(zone=AWKWARD))
    event = ElementTree.fromstring(server.requests[0].body)
    assert event.tag == "{urn:milestone-systems}AnalyticsEvent"
    header = {field.tag.split("}")[1]: field.text for field in event[0]}
    assert list(header) == ["ID", "Timestamp", "Type", "Message", "Source"]  # the schema's order
    assert abs(datetime.fromisoformat(header["Timestamp"]) - shot.time).total_seconds() < 0.001
    assert event.findtext("{*}Description") == f"ALARM: gunshot at {AWKWARD}"


def test_the_frigate_recipe_creates_a_manual_event(hook, server):
    send(hook(recipe("Frigate")), alarm(zone="Door", test=True, drill=True))
    [request] = server.requests
    assert (request.command, request.path) == ("POST", "/api/events/hall/gunshot/create")
    assert request.headers["Content-Type"] == "application/json"
    body = {"sub_label": "DRILL: gunshot at Door", "score": 0.9, "duration": 60}
    assert json.loads(request.body) == body


@pytest.mark.parametrize(
    ("statuses", "outcome"),
    [([503, 429], "accepted"), ([500] * 3, "not sent"), ([404], "not sent"), ([302], "not sent")],
)
def test_only_a_passing_failure_is_tried_again(hook, server, statuses, outcome):
    server.statuses += statuses
    assert send(hook(), alarm()).startswith(outcome)


def test_no_secret_reaches_an_outcome_a_warning_or_the_log(hook, server, tmp_path, caplog):
    caplog.set_level("DEBUG")
    (tmp_path / "token").write_text("hush2\n")
    for port in (free_port(), server.port):
        server.statuses = [401]
        (tmp_path / "url").write_text(f"http://127.0.0.1:{port}/hush?key=hush\n")
        action = send(output := hook('url_file = "url"\ntoken_file = "token"'), alarm())
        assert "hush" not in action + output.warnings()[0] + caplog.text
    assert server.requests[0].headers["Authorization"] == "Bearer hush2"


def test_a_password_is_sent_as_it_is_only_over_https(hook, server, tmp_path):
    (tmp_path / "password").write_text("hush")
    login = 'username = "a"\npassword_file = "password"\n'
    with web_server(certificate(tmp_path / "own.pem")) as secure:
        server.statuses, secure.statuses = [401], [401]
        send(hook(login + 'url = "SERVER"'), alarm())
        keys = f'url = "https://127.0.0.1:{secure.port}"\ncertificate_file = "own.pem"'
        send(hook(login + keys), alarm())
    logins = [request.headers["Authorization"] for request in server.requests + secure.requests]
    assert logins == [None, None, "Basic YTpodXNo"]


def test_check_sends_a_test_that_is_no_alarm(hook, server):
    assert "HTTP 200" in hook().check()
    event = json.loads(server.requests[0].body)
    assert (event["test"], event["alarm"]) == (True, False)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("", "give `url`"),
        ('url = "http://a:hush@127.0.0.1/"', "`password_file`"),
        ('url = "http://$zone/hush"', "must begin like"),
        ('url = "SERVER/?key=$hush"', "names no field"),
        ('url = "SERVER"\nbody = \'{"z": $zone}\'', "not JSON"),
        ('url = "SERVER"\nformat = "xml"\nbody = "<a>"', "not XML"),
    ],
)
def test_a_bad_section_is_refused_by_its_key(hook, keys, complaint):
    with pytest.raises(EarshotError, match=complaint) as error:
        hook(keys)
    assert "hush" not in str(error.value)
