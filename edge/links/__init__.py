"""Links: they move bytes, reopen by themselves, and never make the hub wait."""

# For each key that gives a [[badge]] its address, the Transport that serves it. A module is imported only
# when some badge needs it. Serial comes first, since only the first one in use may wait for input.
TRANSPORTS = {
    "serial": ("serial_ports", "SerialPorts"),
    "ble": ("ble", "BleDevices"),
    "microphone": ("microphones", "Microphones"),
}
