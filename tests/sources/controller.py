"""Plays DJI Pilot 2 by the Cloud API's reference: signs in, announces its aircraft, and reports."""

import json
import queue
from urllib.parse import urlsplit

import httpx
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.sources.aircraft import osd_message
from tests.support import wait_for


def sign_in(page, controller, aircraft=None):
    devices = {"controller": controller, "aircraft": aircraft}
    return httpx.post(f"{page}/session", json=devices, trust_env=False, timeout=60)


class Controller:
    def __init__(self, mqtt, serial):
        self.serial, self.verdicts, self.replies = serial, queue.Queue(), queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(mqtt["username"], mqtt["password"])
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = self._connected
        self.client.on_message = lambda _, __, message: self.replies.put(json.loads(message.payload))
        place = urlsplit(mqtt["host"])
        self.client.connect_async(place.hostname, place.port)

    def __enter__(self):
        self.client.loop_start()
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def _connected(self, client, _, __, reason, ___):
        client.subscribe(f"sys/product/{self.serial}/status_reply")
        self.verdicts.put(reason)

    def announce(self, aircraft):
        """Repeats `update_topo` until it is answered, and returns the answer."""
        data = {"type": 144, "sub_type": 0, "sub_devices": [{"sn": aircraft, "type": 77, "index": "A"}]}
        message = json.dumps(
            {"tid": "t-1", "bid": "b-1", "method": "update_topo", "timestamp": 1, "data": data}
        )

        def answered():
            self.client.publish(f"sys/product/{self.serial}/status", message)
            return not self.replies.empty()

        wait_for(answered)
        return self.replies.get()

    def report(self, device, pose):
        return self.client.publish(f"thing/product/{device}/osd", osd_message(pose), qos=1)
