import json
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

from paho.mqtt.publish import multiple

from edge.events import Event, EventWriter
from edge.mqtt.topics import topic

EXAMPLE = Path(__file__).parents[2] / "examples" / "facilitator.py"


def test_it_names_only_those_who_keep_not_getting_the_floor(mosquitto):
    writer, numbers = EventWriter("room"), count()

    def outcome(wearer, label="did_not_speak", age_s=0):
        event = Event(next(numbers), wearer, "table", "outcome", label, 1.0, 0.0, "model", True, intention=0)
        document = writer.document(event, time.time() - age_s, time.time())
        return topic("room", wearer, "outcome"), json.dumps(document), 1

    messages = [
        (topic("room", "junk", "outcome"), "[]", 1),
        *[outcome("repeated")] * 3,
        *(outcome("expired", age_s=600) for _ in range(3)),
        *(outcome("unheard", "unknown") for _ in range(3)),
        *(outcome("spoke", label) for label in ("did_not_speak", "did_not_speak", "spoke", "did_not_speak")),
        *(outcome("anna") for _ in range(3)),
    ]
    command = [sys.executable, EXAMPLE, "127.0.0.1", str(mosquitto.port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as facilitator:
        try:
            assert facilitator.stdout.readline() == "Listening.\n"
            multiple(messages, hostname="127.0.0.1", port=mosquitto.port)
            assert facilitator.stdout.readline().startswith("'anna' in 'table' may be waiting")
        finally:
            facilitator.kill()
