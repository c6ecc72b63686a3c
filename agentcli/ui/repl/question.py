"""A one-key question that typing cannot answer by accident."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

READING_TIME = 0.2
QUIET_BEFORE, QUIET_BEFORE_WITH_DRAFT = 0.6, 1.5
QUIET_AFTER = 0.35


@dataclass
class Question:
    """A key answers only if it stands alone: silence before it, and silence or Enter after it."""

    text: str
    choices: dict[str, str]
    answer: asyncio.Future[str] = field(default_factory=asyncio.Future)
    held: str = ""
    _shown_at: float = field(default_factory=time.monotonic)
    _timer: asyncio.TimerHandle | None = None

    def offer(self, key: str, previous_key_at: float, *, has_draft: bool) -> bool:
        """Whether the key is held as the likely answer."""
        now, quiet = time.monotonic(), QUIET_BEFORE_WITH_DRAFT if has_draft else QUIET_BEFORE
        if now - self._shown_at < READING_TIME or now - previous_key_at < quiet:
            return False
        self.held = key
        self._timer = asyncio.get_running_loop().call_later(QUIET_AFTER, self.confirm)
        return True

    def confirm(self) -> None:
        if (key := self.release()) and not self.answer.done():
            self.answer.set_result(key)

    def release(self) -> str:
        """Gives up the held key, which turned out to be the start of a word."""
        if self._timer:
            self._timer.cancel()
        key, self.held = self.held, ""
        return key
