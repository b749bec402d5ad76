"""How long to wait before trying an endpoint again."""

import random
import time

from otel_agent.export.transport import Answer

_FIRST_SECONDS = 0.2
_LONGEST_SECONDS = 10.0
_MISCONFIGURED_SECONDS = 30.0  # it takes a person to mend that
_LONGEST_RETRY_AFTER = 3600.0

_jitter = random.SystemRandom()  # The program's own random sequence must not change.


class Backoff:
    """Exponential, with jitter. Times are those of `time.monotonic`."""

    def __init__(self) -> None:
        self.due = 0.0
        self.allowed = 0.0  # what the receiver asked for, which no hurry overrides
        self.delay = _FIRST_SECONDS

    def fail(self, answer: Answer) -> None:
        now = time.monotonic()
        self.allowed = now + min(answer.retry_after, _LONGEST_RETRY_AFTER)
        delay = _MISCONFIGURED_SECONDS if answer.verdict == "misconfigured" else self.delay
        self.due = max(now + delay * _jitter.uniform(0.8, 1.2), self.allowed)
        self.delay = min(self.delay * 2, _LONGEST_SECONDS)

    def reset(self) -> None:
        self.due, self.delay = self.allowed, _FIRST_SECONDS
