import json
import re
import socket
import subprocess

import jinja2
import msgspec
import pytest
from msgspec.structs import replace

from edge.act import mqtt as module
from edge.act.home_assistant import discovery
from edge.act.mqtt import Broker, check_broker
from edge.act.state import State
from edge.errors import EarshotError
from edge.records import Event
from edge.site.alarm import Mqtt
from tests.rigs.broker import Mosquitto, free_port
from tests.rigs.listener import RELAY, Bench, wait_for

SHOT = Event(id=1, start_s=1.0, decided_s=1.1, label="gunshot", score=0.9, alarm=True)


@pytest.fixture
def server(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


def connect(port, outcomes=None, **keys):
    report = [].append if outcomes is None else outcomes.append
    return Broker(Mqtt(port=port, topic="bank", **keys), "Bank", report)


def test_notable_sounds_and_health_are_published_and_chatter_is_not(server, tmp_path):
    with server.watching() as seen:
        box = Bench(tmp_path, RELAY + server.section, real_pins=True).run(2)
        wait_for(lambda: seen.on("health"))
        shot = box.hear("speech", "shout", "glass", "gunshot")
        box.listener.close()
        wait_for(lambda: seen.on("availability") == ["online", "offline"])
    labels = [event["label"] for event in seen.on("event") if event["end_s"] is None]
    assert labels == ["shout", "glass", "gunshot"]
    assert seen.on("event")[-1] == json.loads(msgspec.json.encode(shot))
    assert seen.on("health")[-1]["health"] == "ok"


def test_a_newcomer_sees_health_and_discovery_but_no_old_alarm(server):
    with connect(server.port, outcomes := []) as broker:
        broker.update(State(contacts={"alarm": True}))
        broker.publish(SHOT)
        wait_for(lambda: "published" in [outcome.action for outcome in outcomes])
        with server.watching() as seen:
            wait_for(lambda: len(seen) == 8)
            broker.publish(replace(SHOT, id=2))
            wait_for(lambda: seen.on("event"))
    assert [event["id"] for event in seen.on("event")] == [2]
    [health] = seen.on("health")
    assert (health["health"], seen.on("availability")[0]) == ("ok", "online")
    assert "alarm" not in str(health)


def test_threats_wait_out_an_outage_in_order_and_lesser_events_do_not(server):
    with server.watching("guard"):
        pass
    server.stop()
    with connect(server.port) as broker:
        for event in (SHOT, replace(SHOT, label="shout", alarm=False), replace(SHOT, id=3)):
            broker.publish(event)
        wait_for(lambda: broker.dropped == 1 and broker.warnings())
        with server.start().watching("guard") as seen:
            wait_for(lambda: len(seen.on("event")) == 2 and not broker.warnings())
    assert [event["id"] for event in seen.on("event")] == [1, 3]


def test_the_box_says_that_it_is_online_before_it_sends_what_waited():
    with connect(port := free_port()) as broker:
        broker.publish(SHOT)
        wait_for(broker.warnings)
        with socket.create_server(("127.0.0.1", port)) as server, server.accept()[0] as link:
            link.recv(4096)
            link.sendall(b"\x20\x02\x00\x00")  # CONNACK
            assert link.recv(4096)[4:].startswith(b"bank/availabilityonline")


def test_a_server_that_talks_nonsense_is_tried_again():
    with socket.create_server(("127.0.0.1", 0)) as port, connect(port.getsockname()[1]) as broker:
        port.settimeout(30)
        with port.accept()[0] as link:
            link.sendall(b"\x20\x01\x00")  # a CONNACK that is a byte short
        port.accept()[0].close()
        assert "connection was lost" in broker.warnings()[0]


def test_the_queue_is_bounded_and_counts_what_it_drops(monkeypatch):
    monkeypatch.setattr(module, "MOST_WAITING", 10)
    with connect(free_port(), outcomes := []) as broker:
        for number in range(25):
            broker.publish(replace(SHOT, id=number))
        wait_for(lambda: len(outcomes) == 25)
        assert (broker.dropped, broker.faults()) == (15, [])


def test_boxes_with_one_host_name_have_identities_of_their_own_that_last(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr(module, "MACHINE_ID", tmp_path / "machine-id")
    for machine in "aba":
        module.MACHINE_ID.write_text(32 * machine)
        with connect(server.port, outcomes := []) as broker:
            broker.publish(SHOT)
            wait_for(lambda: any(outcome.done for outcome in outcomes))
    identities = re.findall(r" as (earshot\w+)", server.log.read_text())
    assert identities[0] == identities[2] != identities[1]


def test_nothing_is_subscribed_to(server):
    with server.watching() as seen, connect(server.port) as broker:
        wait_for(lambda: seen.on("availability"))
        broker.publish(SHOT)
        wait_for(lambda: seen.on("event"))
    subscribed = re.findall(r"(?m)^\d+: \S+ [012] (\S+)$", server.log.read_text())
    assert subscribed == ["#"]  # the watcher's own


@pytest.fixture
def guarded(tmp_path):
    """A broker that wants TLS and a password, and the settings that satisfy it."""
    commands = f"""  # as mosquitto-tls(7) has it, with no key usage; and the name for loopback
        key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl req -new -x509 -extensions v3_ca $key -subj /CN=bank -keyout ca.key -out ca.pem
        openssl req -new $key -subj /CN=broker -keyout key.pem -out server.csr
        echo subjectAltName=IP:127.0.0.1 > name
        openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -extfile name -out server.pem
        mosquitto_passwd -b -c {tmp_path}/users box 'sésame 1'"""
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, check=True, capture_output=True)
    (secret := tmp_path / "mqtt.secret").write_text("sésame 1\r\n", encoding="utf-8-sig")
    settings = f"certfile {tmp_path}/server.pem\nkeyfile {tmp_path}/key.pem\n"
    with Mosquitto(tmp_path, settings + f"password_file {tmp_path}/users") as server:
        yield server, {"username": "box", "password_file": secret, "ca_file": tmp_path / "ca.pem"}


def test_tls_and_a_password_saved_by_notepad_work(guarded):
    server, keys = guarded
    check_broker(Mqtt(port=server.guarded_port, **keys), timeout_s=60)
    with server.watching() as seen, connect(server.guarded_port, **keys) as broker:
        broker.publish(SHOT)
        assert wait_for(lambda: seen.on("event"))[0]["label"] == "gunshot"


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [({"username": "thief"}, "login refused"), ({"ca_file": None, "tls": True}, "not trusted")],
)
def test_a_refusal_is_explained(guarded, wrong, advice):
    server, keys = guarded
    with pytest.raises(EarshotError, match=advice):
        check_broker(Mqtt(port=server.guarded_port, **keys | wrong), timeout_s=60)
    with connect(server.guarded_port, **keys | wrong) as broker:
        assert advice in wait_for(broker.warnings)[0]


def test_a_port_that_never_answers_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        settings = Mqtt(port=mute.getsockname()[1])
        with pytest.raises(EarshotError, match="no MQTT answer"):
            check_broker(settings, timeout_s=1)


def render(entity, message):
    [config] = [json.loads(data) for topic, data in discovery("b", "B").items() if entity in topic]
    value = json.loads(msgspec.json.encode(message))
    return jinja2.Template(config["value_template"]).render(
        value_json=value, this={"state": "as before"}
    )


def test_home_assistant_fires_once_for_an_event_and_never_alarms_on_a_test():
    test, ended = replace(SHOT, test=True), replace(SHOT, end_s=2.0)
    kinds = [json.loads(render("/sound/", event))["event_type"] for event in (SHOT, test)]
    assert (kinds, render("/sound/", ended)) == (["gunshot", "test"], "")
    assert [render("/alarm/", event) for event in (SHOT, test, ended)] == ["ON", "", ""]
    health = {"faults": ["deaf"], "modes": [{"name": "trial"}]}
    assert (render("/fault/", health), render("/armed/", health)) == ("ON", "OFF")


def test_home_assistant_shows_confirmed_and_where_the_last_alarm_was():
    second = replace(SHOT, confirmed=True, room="hall", zone="tills")
    events = SHOT, second, replace(second, test=True)
    assert [render("/confirmed/", event) for event in events] == ["", "ON", ""]
    assert [render("/zone/", event) for event in events] == ["unplaced", "tills", "as before"]
