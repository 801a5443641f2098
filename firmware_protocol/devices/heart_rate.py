"""Any strap or watch with the standard Heart Rate service. It has no clock, so arrivals stand in for one."""

import math
import struct
from typing import NamedTuple

from ..driver import Battery, Characteristic, Gatt
from ..signals import Signal
from .base import Device, DeviceDriver

BATTERY_LEVEL = Characteristic("00002a19-0000-1000-8000-00805f9b34fb", optional=True)
GATT = Gatt(
    "0000180d-0000-1000-8000-00805f9b34fb",
    (Characteristic("00002a37-0000-1000-8000-00805f9b34fb"), BATTERY_LEVEL),
)
MEASUREMENT, BATTERY = b"\0", b"\1"
WIDE_RATE, CONTACT, SENSES_CONTACT, HAS_ENERGY, HAS_INTERVALS = (1 << bit for bit in range(5))
INTERVAL_TICKS_PER_S = 1024
BATTERY_EVERY_S = 60.0  # not every device notifies it

SIGNALS = (
    Signal("heart_rate", ("heart_rate",), "bpm", 1.0),
    Signal("rr_interval", ("rr_interval",), "s", 1.0),
)
_RATE, _INTERVAL = range(2)


class Measurement(NamedTuple):
    bpm: int
    contact: bool | None
    energy_kj: int | None
    intervals_s: list[float]


def parse(value: bytes) -> Measurement:
    """Raises struct.error if the length does not suit the flags."""
    (flags,) = struct.unpack_from("B", value)
    head = struct.Struct("<x" + "BH"[flags & WIDE_RATE] + "H" * bool(flags & HAS_ENERGY))
    bpm, *energy = head.unpack_from(value)
    ticks = struct.iter_unpack("<H", value[head.size :]) if flags & HAS_INTERVALS else ()
    contact = bool(flags & CONTACT) if flags & SENSES_CONTACT else None
    return Measurement(bpm, contact, next(iter(energy), None), [n / INTERVAL_TICKS_PER_S for (n,) in ticks])


class HeartRate(Device):
    counted = False
    patience_s = math.inf  # there is nothing to start, and a strap off the skin rightly gives no samples

    def start(self) -> None:
        self._battery_due_s = self.now_s + BATTERY_EVERY_S
        self.send(BATTERY)

    def hear(self, data: bytes) -> None:
        if data[:1] == BATTERY and len(data) == 2:
            self.reports.add(Battery(self.settings.badge, min(data[1], 100)))
            return
        try:
            measurement = parse(data[1:])
        except struct.error:
            self.discard("bad length")
            return
        if not self.signals:
            self._began_s, self._next_second, self._next_beat = self.now_s, 0, 0
            self.describe(SIGNALS)
        if self.now_s >= self._battery_due_s:
            self.start()
        time_s = self.now_s - self._began_s
        if measurement.contact is False or not measurement.bpm:
            self._next_second, self._next_beat = round(time_s) + 1, self._next_beat + 1
            return
        self._give_rate(time_s, measurement.bpm)
        intervals_s = [interval_s for interval_s in measurement.intervals_s if interval_s]
        beat_s = time_s - sum(intervals_s)
        for interval_s in intervals_s:
            beat_s += interval_s
            self.give(_INTERVAL, self._next_beat, beat_s, [[interval_s]])
            self._next_beat += 1

    def _give_rate(self, time_s: float, bpm: int) -> None:
        """One sample a second, however often the device sends. A packet that is a little late fills two."""
        second = round(time_s)
        first = max(self._next_second, second - 1)
        self._next_beat += first > self._next_second  # after a silence, beats are missing too
        if first <= second:
            self.give(_RATE, first, time_s, [[float(bpm)]] * (second - first + 1))
            self._next_second = second + 1


class HeartRateDriver(DeviceDriver):
    device = HeartRate
    transport = "ble"
    gatt = GATT
    takes = ()
