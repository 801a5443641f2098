import signal
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.mqtt import connection, packets
from edge.mqtt.publisher import Publisher
from edge.mqtt.subscriber import subscription
from tests.edge.live import read_until
from tests.edge.mqtt.test_publisher import serve_until

SIZES = [0, 1, 120, 121, 122, 123, 124, 125, 16_370, 16_380, 16_390]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.text(max_size=3), st.sampled_from(SIZES), st.integers(0, 65535))), st.randoms())
def test_any_chunking_gives_the_same_messages(sent, rng):
    wire = b"".join(packets.publish(name, b"\xff" * size, number, retain=True) for name, size, number in sent)
    reader, found, at = packets.Reader(), [], 0
    while at < len(wire):
        step = rng.choice([1, 1, 1, 2, 5000])
        found += reader.take(wire[at : at + step])
        at += step
    assert [packets.message(*packet) for packet in found] == [
        (n, b"\xff" * size, True) for n, size, _ in sent
    ]


def test_a_huge_message_is_cut_short_and_the_next_is_whole():
    wire, reader = packets.publish("a", bytes(3_000_000)) + packets.publish("b", b"next"), packets.Reader()
    huge, after = [one for at in range(0, len(wire), 9999) for one in reader.take(wire[at : at + 9999])]
    assert len(huge[1]) == packets.LARGEST_PACKET_BYTES
    assert packets.message(*after) == ("b", b"next", False)


@pytest.mark.parametrize("size", [0, 16_400, 3_000_000])
def test_mosquitto_takes_a_status_of_any_size(mosquitto, size):
    publisher = Publisher(mosquitto.url, "room", {})
    with subscription(mosquitto.url) as messages:
        publisher.set_wearer_status("zoë", {"online": "x" * size})
        assert publisher.settle(30)
        heard = read_until(messages, lambda message: "online" in message.document)[-1]
    assert heard == ("turncue/v1/room/zoë/status", {"online": "x" * size})


def test_an_idle_connection_stays_up_until_the_broker_stops_answering_pings(mosquitto, monkeypatch):
    monkeypatch.setattr(connection, "KEEP_ALIVE_S", 0.6)
    publisher = Publisher(mosquitto.url, "room", {})
    assert publisher.settle(30)
    until_s = time.monotonic() + 2
    serve_until(lambda: time.monotonic() > until_s, publisher)
    assert publisher.connected and publisher.connections == 1
    mosquitto.process.send_signal(signal.SIGSTOP)
    serve_until(lambda: not publisher.connected, publisher)
    mosquitto.process.send_signal(signal.SIGCONT)
