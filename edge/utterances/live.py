"""What the live hub does with its cut utterances."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .cutter import Cut
from .judging import Judged
from .model import UtteranceModel

if TYPE_CHECKING:
    from .worker import Worker

_LAST_UTTERANCES_S = 3.0  # how long a hub that is stopping waits for them


class Judges:
    """With no utterance model, there is no worker and nothing to say."""

    def __init__(self, models: Sequence[UtteranceModel]) -> None:
        self._models = models
        self.worker: Worker | None = None

    @property
    def status(self) -> dict[str, Any]:
        return {"utterances": self.worker.status} if self.worker else {}

    def start(self, stack: ExitStack) -> None:
        if self._models:
            from .worker import Worker

            self.worker = Worker(self._models)
            stack.callback(self.worker.close)
            self.worker.start()

    def exchange(self, cuts: Sequence[Cut], *, last: bool = False) -> list[Judged]:
        """Hands these over, and gives whatever has been judged by now."""
        if self.worker is None:
            return []
        for cut in cuts:
            self.worker.submit(cut)
        if last:
            self.worker.drain(_LAST_UTTERANCES_S)
            self.worker.close()
        return self.worker.collect()
