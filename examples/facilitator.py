"""Names whoever keeps not getting the floor. It needs only paho-mqtt.

python examples/facilitator.py [HOST [PORT]]
"""

import json
import sys
from collections import deque
from datetime import UTC, datetime, timedelta

import paho.mqtt.client as mqtt

# Many intentions are false alarms, so one that came to nothing means little.
MISSES, WITHIN = 3, timedelta(minutes=2)

seen_ids = deque(maxlen=1000)
misses = {}


def on_connect(client, *_):
    client.subscribe("turncue/v1/+/+/outcome", qos=1)  # here, so that a reconnection subscribes again


def on_subscribe(*_):
    print("Listening.", flush=True)


def on_message(client, userdata, message):
    now = datetime.now(UTC)
    try:
        event = json.loads(message.payload)
        if datetime.fromisoformat(event["expires"]) < now or event["id"] in seen_ids:
            return  # late, or delivered twice
        seen_ids.append(event["id"])
        label, wearer, group = event["label"], event["wearer"], event["group"]
        own = misses.setdefault((event["hub"], wearer), deque(maxlen=MISSES))
    except (ValueError, KeyError, TypeError):
        return  # not an event
    if label == "spoke":
        own.clear()
    elif label == "did_not_speak":  # "unknown" counts neither way
        own.append(now)
        if len(own) == MISSES and now - own[0] <= WITHIN:
            print(f"{wearer!r} in {group!r} may be waiting to speak. Invite them in.", flush=True)
            own.clear()


if __name__ == "__main__":
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, on_message
    client.connect(sys.argv[1] if sys.argv[1:] else "127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 1883)
    client.loop_forever()
