import signal
import time
from contextlib import ExitStack

import pytest

from edge.mqtt import presence
from edge.mqtt.publisher import Publisher
from edge.mqtt.subscriber import subscription
from simulator.badges import VirtualBadges
from simulator.faults import SteppingClock
from tests.edge.live import hub_for, is_offline, read_until, running, send


def serve_until(done, *publishers):
    deadline_s = time.monotonic() + 30
    while not done():
        assert time.monotonic() < deadline_s, "it did not happen"
        for publisher in publishers:
            publisher.service()
        time.sleep(0.005)


def retained(url):
    """All that a new subscriber gets, by the topic's levels below the root."""
    marker = Publisher(url, "marker", {})
    with subscription(url) as messages:
        assert marker.settle(30)
        seen = read_until(
            messages, lambda message: message.document.get("instance") == marker.presence.instance
        )
    marker.close()
    return {
        topic.removeprefix("turncue/v1/"): document for topic, document in seen if "/marker/" not in topic
    }


def test_a_broker_that_thaws_delivers_nothing_that_expired_while_it_was_frozen(mosquitto):
    now_s = [0.0]
    publisher = Publisher(mosquitto.url, "room", {}, lambda: now_s[0])
    with subscription(mosquitto.url) as messages:
        assert publisher.settle(30)
        read_until(messages, lambda message: message.document.get("state") == "online")
        mosquitto.process.send_signal(signal.SIGSTOP)
        for name, expires_s in (("stale", 1), ("stale too", 1), ("fresh", 60)):
            send(publisher, name, expires_s)
        serve_until(lambda: len(publisher.outbox.unacknowledged) == 3, publisher)
        now_s[0] = 0.9
        serve_until(lambda: not publisher.connected, publisher)
        now_s[0] = 5
        mosquitto.process.send_signal(signal.SIGCONT)
        assert publisher.settle(30)
        seen = read_until(messages, lambda message: message.document.get("label") == "fresh")
    assert [message.document["label"] for message in seen if "id" in message.document] == ["fresh"]
    assert publisher.outbox.dropped == {"unconfirmed": 2}
    assert retained(mosquitto.url)["room/status"]["state"] == "online"


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_an_event_that_waits_through_a_step_in_the_wall_clock_follows_it(mosquitto, monkeypatch, step_s):
    monkeypatch.setattr(time, "time", clock := SteppingClock(0))
    publisher = Publisher(mosquitto.url, "room", {})
    send(publisher, "spoke", time.monotonic() + 60)
    clock.step(step_s)
    with subscription(mosquitto.url) as messages:
        assert publisher.settle(30)
        sent = read_until(messages, lambda message: "task" in message.document)[-1].document
    assert sent["time"] <= sent["sent"] < sent["expires"]


def test_a_wearer_who_was_removed_between_runs_is_cleared(mosquitto, monkeypatch):
    monkeypatch.setattr(presence, "CLEAR_AFTER_S", 0)
    for hub, wearers in (("room", ["anna", "b/ob"]), ("other", ["cleo"]), ("room", ["anna"])):
        publisher = Publisher(mosquitto.url, hub, {})
        for wearer in wearers:
            publisher.set_wearer_status(wearer, {"online": True})
        assert publisher.settle(30)
        publisher.close()
    assert set(retained(mosquitto.url)) == {
        "room/status",
        "room/anna/status",
        "other/status",
        "other/cleo/status",
    }


def test_two_hubs_of_one_name_both_say_so_and_the_one_that_stays_is_online(mosquitto, caplog):
    first, second = (Publisher(mosquitto.url, "room", {}) for _ in range(2))
    first.set_wearer_status("anna", {"online": True})
    assert first.settle(30)
    serve_until(lambda: first.presence.namesakes and second.presence.namesakes, first, second)
    assert first.settle(30) and second.settle(30)
    second.presence.clear_leftovers(float("inf"))
    assert second.settle(30) and caplog.text.count("also called 'room'") == 2
    statuses = retained(mosquitto.url)
    assert statuses["room/status"]["name_shared_with"] and "room/anna/status" in statuses
    second.close()
    serve_until(lambda: not first.presence.namesakes, first)
    assert first.settle(30)
    status = retained(mosquitto.url)["room/status"]
    assert status == {"state": "online", "instance": first.presence.instance, "name_shared_with": []}


def test_three_hubs_share_a_broker(mosquitto):
    names = {"a", "b", "c"}
    with subscription(mosquitto.url) as messages, ExitStack() as stack:
        fleets = [stack.enter_context(VirtualBadges.generated(2, kinds=["voice"])) for _ in names]
        hubs = [hub_for(f.tables(), mosquitto.url, name=name) for f, name in zip(fleets, names, strict=True)]
        with running(*fleets, *hubs):
            heard = set()
            while len(heard) < 6:
                topic, event = read_until(messages, lambda message: "task" in message.document)[-1]
                assert topic == f"turncue/v1/{event['hub']}/{event['wearer']}/speaking"
                heard.add(topic)
        last = [read_until(messages, is_offline)[-1] for _ in names]
    assert {message.topic.split("/")[2] for message in last} == names
    assert not any(message.document["name_shared_with"] for message in last)
