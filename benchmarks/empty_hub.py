"""A hub that computes nothing, to show what the kernel, LiteRT and paho cost by themselves.

Each tick it reads the ports, and invokes the network on one blank window for each burst. It publishes as
many messages as the generated badges cause, ready made. It has no parser, clock, front end or decision.

    python -m benchmarks.empty_hub HUB.toml
"""

import os
import select
import sys
import time
from pathlib import Path

import serial

from edge.config import load_config
from edge.inference.model import Model
from edge.links.descriptors import allow_descriptors
from edge.mqtt.broker import Broker
from edge.mqtt.connection import connect

# At ten bursts a second. Each event also changes its wearer's status, and every status is renewed.
BURSTS_AN_EVENT, RENEW_EVERY_S = 74, 10
EVENT, STATUS = bytes(330), bytes(160)


def main(path):
    config = load_config(path)
    allow_descriptors(5 * len(config.badge))
    ports, poll = [serial.Serial(badge.serial, badge.baud) for badge in config.badge], select.epoll()
    for port in ports:
        poll.register(port, select.EPOLLIN | select.EPOLLET)
    network = Model.load(config.model[0].path).network
    network.expect(len(ports))
    frames, features = network.shapes[0]
    connection = connect(Broker.named(config.mqtt.url))
    bursts, read_s, renewed_s = 0, 0.0, 0.0
    while True:
        time.sleep(config.tick_s)
        if chunks := [os.read(descriptor, 448) for descriptor, _ in poll.poll(0)]:
            network.outputs([bytes(len(chunks) * frames * features)], len(chunks))
        events, bursts = divmod(bursts + len(chunks), BURSTS_AN_EVENT)
        statuses, now_s = events, time.monotonic()
        if now_s - renewed_s > RENEW_EVERY_S:
            statuses, renewed_s = statuses + len(ports), now_s
        if statuses:
            connection.cork(True)
            for _ in range(events):
                connection.publish("empty/event", EVENT, qos=1)
            for _ in range(statuses):
                connection.publish("empty/status", STATUS, qos=0, retain=True)
            connection.cork(False)
        if now_s - read_s > 1:
            connection.read()
            read_s = now_s


if __name__ == "__main__":
    main(Path(sys.argv[1]))
