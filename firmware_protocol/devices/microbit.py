"""The BBC micro:bit's accelerometer service: one sample a notification, with no counter and no clock."""

import struct

from ..driver import BadgeSettings, Characteristic, Gatt
from ..signals import AXES, Signal
from .base import Device, DeviceDriver, Reports, one_of

GATT = Gatt(
    "e95d0753-251d-470a-a062-fa1922dfa9a8",
    (
        Characteristic("e95dca4b-251d-470a-a062-fa1922dfa9a8"),
        Characteristic("e95dfb24-251d-470a-a062-fa1922dfa9a8", subscribe=False),
    ),
    names=("BBC micro:bit",),
)
DATA, PERIOD = b"\0", b"\1"
RATES_HZ = [1000 / period_ms for period_ms in (640, 160, 80, 20, 10, 5, 2, 1)]


class Microbit(Device):
    counted = False

    def __init__(self, link: int, settings: BadgeSettings, reports: Reports) -> None:
        super().__init__(link, settings, reports)
        self._period_ms = round(1000 / one_of(RATES_HZ, settings.rate_hz or 50))
        self._next_index = 0

    def start(self) -> None:
        # The sensor may settle on another period, so it is read back.
        self.send(PERIOD + self._period_ms.to_bytes(2, "little"), PERIOD)

    def hear(self, data: bytes) -> None:
        characteristic, value = data[:1], data[1:]
        if characteristic == PERIOD and len(value) == 2 and any(value):
            self._next_index = 0
            self.describe([Signal("accel", AXES, "g", 1000 / int.from_bytes(value, "little"))])
        elif characteristic != DATA or len(value) != 6:
            self.discard("bad length")
        elif self.signals:
            period_s = 1 / self.signals[0].rate_hz
            if self.broke_off(period_s):
                self._next_index = 0
                self.describe(self.signals)
            x, y, z = struct.unpack("<3h", value)
            self.give(0, self._next_index, self._next_index * period_s, [(x / 1000, y / 1000, z / 1000)])
            self._next_index += 1


class MicrobitDriver(DeviceDriver):
    device = Microbit
    transport = "ble"
    gatt = GATT
    takes = ("rate_hz",)
