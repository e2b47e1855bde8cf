"""A real Mosquitto on a free loopback port."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import threading

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.rigs.listener import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """`port` is open to all. With `guarded` settings there is also a `guarded_port`."""

    def __init__(self, folder, guarded=""):
        self.port, self.guarded_port = free_port(), free_port()
        self.section = f'[mqtt]\nhost = "127.0.0.1"\nport = {self.port}\ntopic = "bank"\n'
        self._config = folder / "mosquitto.conf"
        self.log = folder / "mosquitto.log"
        self._config.write_text(
            f"log_dest file {self.log}\nlog_type notice\nlog_type subscribe\n"
            "per_listener_settings true\nuser root\n"  # run by root, it would lose our files
            f"persistence true\npersistence_location {folder}/\n"
            + (guarded and f"listener {self.guarded_port} 127.0.0.1\n{guarded}\n")
            + f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen([program, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._accepts)
        return self

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _accepts(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextlib.contextmanager
    def watching(self, name=""):
        """Subscribe to everything. The broker keeps a named watcher's mail while it is away."""
        seen, subscribed = Messages(), threading.Event()
        seen.client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name)
        client.on_message = lambda _client, _data, message: seen.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        try:
            assert subscribed.wait(60)
            yield seen
        finally:
            client.disconnect()
            client.loop_stop()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class Messages(list):
    def on(self, name):
        """The payloads of `bank/<name>`, oldest first."""
        payloads = [message.payload for message in self if message.topic == f"bank/{name}"]
        return [json.loads(data) if data[:1] == b"{" else data.decode() for data in payloads]
