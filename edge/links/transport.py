"""The interface of each kind of link, and the one object through which the hub uses them all."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module

from firmware_protocol.driver import Chunk

from ..config import BadgeConfig
from . import TRANSPORTS


class Transport:
    """All the links of one kind, by number. Only the hub's thread calls it."""

    # False only while nothing has opened, and waiting is unlikely to help.
    worth_waiting_for = True
    # Chunks that were dropped because the hub had fallen behind.
    overflows = 0

    def __init__(self, links: Mapping[int, BadgeConfig], clock: Callable[[], float]) -> None:
        self._links, self._clock = links, clock

    def reopen(self) -> list[int]:
        """The links that have just opened. `read` gives nothing from an opening before this has named it."""
        raise NotImplementedError

    def read(self, wait_s: float = 0) -> list[Chunk]:
        """What has arrived, waiting at most `wait_s` for it."""
        raise NotImplementedError

    def write(self, link: int, data: bytes) -> None:
        """What a full or broken link will not take is dropped. The drivers ask again."""

    def close(self) -> None:
        """Sends what has been written, and lets go of everything."""
        raise NotImplementedError


class Links:
    """A link is numbered by its place in `links`."""

    def __init__(self, links: Sequence[BadgeConfig], clock: Callable[[], float]) -> None:
        self._transports: list[Transport] = []
        self._transport_of: dict[int, Transport] = {}
        with ExitStack() as stack:
            for key, (module, name) in TRANSPORTS.items():
                if own := {link: badge for link, badge in enumerate(links) if badge.transport == key}:
                    transport = getattr(import_module(f".{module}", __package__), name)(own, clock)
                    stack.callback(transport.close)
                    self._transports.append(transport)
                    self._transport_of |= dict.fromkeys(own, transport)
            self.close = stack.pop_all().close

    @property
    def worth_waiting_for(self) -> bool:
        return any(transport.worth_waiting_for for transport in self._transports)

    @property
    def overflows(self) -> int:
        return sum(transport.overflows for transport in self._transports)

    def reopen(self) -> list[int]:
        return [link for transport in self._transports for link in transport.reopen()]

    def read(self, wait_s: float = 0) -> list[Chunk]:
        """The others stamp their chunks on threads of their own, so they lose nothing by not waiting."""
        chunks = self._transports[0].read(wait_s)
        for transport in self._transports[1:]:
            chunks += transport.read()
        return chunks

    def write(self, link: int, data: bytes) -> None:
        self._transport_of[link].write(link, data)
