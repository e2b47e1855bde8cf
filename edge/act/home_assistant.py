"""The retained messages by which Home Assistant discovers a box."""

import hashlib
from typing import Any

import msgspec

from edge import __version__
from edge.records import LABELS

# An empty rendering is ignored. So each event fires once, and not again when it ends.
EVENT = (
    "{% if value_json.end_s is none %}"
    "{{ dict(value_json, event_type='test' if value_json.test else value_json.label) | tojson }}"
    "{% endif %}"
)
ALARM, CONFIRMED = (
    f"{{% if value_json.{field} and not value_json.test and value_json.end_s is none %}}"
    "ON{% endif %}"
    for field in ("alarm", "confirmed")
)
ZONE = (
    "{% if value_json.alarm and not value_json.test %}"
    "{{ value_json.zone or value_json.room or 'unplaced' }}{% else %}{{ this.state }}{% endif %}"
)
FAULT = "{{ 'ON' if value_json.faults else 'OFF' }}"
ARMED = "{{ 'OFF' if value_json.modes else 'ON' }}"


def discovery(topic: str, site_name: str) -> dict[str, bytes]:
    node = f"earshot_{hashlib.sha256(topic.encode()).hexdigest()[:12]}"  # must be plain ASCII
    events = {"state_topic": f"{topic}/event", "qos": 1}
    alarms = events | {"device_class": "safety", "off_delay": 60}
    health = {"state_topic": f"{topic}/health", "json_attributes_topic": f"{topic}/health"}
    entities: list[tuple[str, str, str, dict[str, Any]]] = [
        ("event", "sound", EVENT, events | {"event_types": [*LABELS, "test"]}),
        ("binary_sensor", "alarm", ALARM, alarms),
        ("binary_sensor", "confirmed", CONFIRMED, alarms),
        ("sensor", "zone", ZONE, events),
        ("binary_sensor", "fault", FAULT, health | {"device_class": "problem"}),
        ("binary_sensor", "armed", ARMED, health),
    ]
    return {
        f"homeassistant/{component}/{node}/{name}/config": msgspec.json.encode(
            {
                "name": name.title(),
                "unique_id": f"{node}_{name}",
                "availability_topic": f"{topic}/availability",
                "value_template": template,
                "device": {"identifiers": [node], "name": site_name, "model": "Earshot"},
                "origin": {"name": "Earshot", "sw_version": __version__},
                **settings,
            }
        )
        for component, name, template, settings in entities
    }
