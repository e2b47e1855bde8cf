import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec
import requests
from prometheus_client.parser import text_string_to_metric_families

from edge.listen.status import BoxStatus, Status
from edge.site import load_site
from edge.view.metrics import metrics
from edge.view.server import serving
from tests.rigs.broker import free_port
from tests.rigs.listener import MONDAY_NOON, RELAY, Running, wait_for

RULES = Path(__file__).parents[2] / "systemd/prometheus-rules.yml"
PASSWORD = "a guard's password"


def test_the_alert_rules_fire_when_they_should_and_only_then():
    cases = Path(__file__).with_name("prometheus-cases.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)


def test_a_hubs_metrics_name_its_boxes_and_pass_promtool_whatever_the_names():
    boxes = [BoxStatus('Café "north"\n', "silent", ""), BoxStatus("south", "ok", "")]
    text = metrics(Status(site="a\\b", time=MONDAY_NOON, boxes=boxes))
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    found = {family.name: family for family in text_string_to_metric_families(text.decode())}
    well = {sample.labels["box"]: sample.value for sample in found["earshot_box_ok"].samples}
    assert well == {boxes[0].name: 0, "south": 1}


def test_prometheus_sees_a_shot_and_then_that_the_listener_has_stopped(tmp_path):
    def value(query):
        with suppress(requests.RequestException, LookupError):
            reply = requests.get(f"http://{address}/api/v1/query", {"query": query}, timeout=30)
            return float(reply.json()["data"]["result"][0]["value"][1])

    (tmp_path / "view.secret").write_text(PASSWORD)
    box = Running(tmp_path, RELAY + '[view]\nport = 0\npassword_file = "view.secret"')
    address, config = f"127.0.0.1:{free_port()}", tmp_path / "prometheus.yml"
    command = ["prometheus", f"--web.listen-address={address}", f"--config.file={config}"]
    with serving(load_site(box.site_file), box.client.status) as url:
        scheme, _, target = url.split("/")[:3]
        job = {"job_name": "earshot", "scrape_interval": "1s", "scheme": scheme.strip(":")}
        job["basic_auth"] = {"username": "prometheus", "password": PASSWORD}
        job["static_configs"] = [{"targets": [target]}]
        config.write_bytes(
            msgspec.json.encode({"scrape_configs": [job], "rule_files": [str(RULES)]})
        )
        with subprocess.Popen([*command, f"--storage.tsdb.path={tmp_path}/data"]) as prometheus:
            try:
                with box:
                    box.sensor.play("gunshot")
                    wait_for(lambda: value("earshot_alarms_total") == 1, pause_s=0.5)
                    assert value('earshot_events_total{label="gunshot"}') == 1
                    assert (value("earshot_armed"), value("earshot_faults")) == (1, 0)
                    assert -65 < value("earshot_level_dbfs") < -55
                wait_for(lambda: value("earshot_up") == 0, pause_s=0.5)
            finally:
                prometheus.terminate()
