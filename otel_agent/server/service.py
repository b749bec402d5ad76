"""The parts of a running service, which routes and pages share."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from otel_agent.faults import UserError, report_fault
from otel_agent.privacy.masker import masker_for
from otel_agent.privacy.settings import content_capture_enabled
from otel_agent.server.access import Access
from otel_agent.server.intake import Intake
from otel_agent.server.metrics import Metrics
from otel_agent.server.parameters import BadParameter
from otel_agent.server.protocol import NewScore
from otel_agent.server.settings import Settings
from otel_agent.spans.prices import load_published_prices
from otel_agent.spans.step import Score
from otel_agent.store.store import Store
from otel_agent.store.views import Filter, Pruned, Queries, StoreUnavailable

FOLLOW_SECONDS = 0.5
RETENTION_CHECK_SECONDS = 3_600
_JOB_GRACE_SECONDS = 5

logger = logging.getLogger("otel_agent")


class Service:
    def __init__(self, settings: Settings, store: Store, access: Access) -> None:
        self.settings = settings
        self.store = store
        self.access = access
        self.masker = masker_for(settings.home, None, content_capture_enabled(None))
        self.metrics = Metrics(lambda where: self.queries().stats(where))
        self.intake = Intake(store.add, self.masker, self.metrics)
        self._caught_up_at = time.monotonic()
        self.metrics.journal_lag.set_function(lambda: time.monotonic() - self._caught_up_at)

    def queries(self) -> Queries:
        """The store, with all that local programs have journalled so far. Blocks, so call it in a thread."""
        # A store that cannot be written, on a full disk for one, can still be read. The follower logs it.
        with suppress(StoreUnavailable):
            self._catch_up()
        return self.store

    def add_score(self, run: str, given: NewScore) -> Score:
        """Mask a score and attach it to a run."""
        if given.value is None and not given.label and not given.note:
            raise BadParameter("value", "a score needs a value, a label or a note.")
        mask = self.masker.text
        score = Score(
            mask(given.name),
            None if given.value is None else float(given.value),
            mask(given.label) if given.label else None,
            mask(given.note) if given.note and self.masker.capture_content else None,
        )
        self.queries().add_score(run, score)
        return score

    def prune(self, where: Filter, dry_run: bool) -> Pruned:
        self._catch_up()
        return self.store.prune(where, dry_run)

    @contextmanager
    def upkeep(self) -> Iterator[None]:
        """Follow the journal and apply the retention, in the background, for the length of the block."""
        jobs = [("following the journal", self._catch_up, FOLLOW_SECONDS)]
        if retention := self.settings.retention_seconds:
            period = min(max(retention / 10, 1), RETENTION_CHECK_SECONDS)
            jobs.append(("removing old runs", lambda: self._remove_older_than(retention), period))
        stop = threading.Event()
        threads = [threading.Thread(target=_repeat, args=(*job, stop), name=job[0]) for job in jobs]
        # The published prices take half a second to load, which the first spans would otherwise wait for.
        threads.append(threading.Thread(target=load_published_prices))
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            # One that is deep in a long backlog is cut short when the store closes.
            for thread in threads:
                thread.join(_JOB_GRACE_SECONDS)

    def _catch_up(self) -> None:
        began = time.monotonic()
        self.store.catch_up()
        self._caught_up_at = began

    def _remove_older_than(self, seconds: float) -> None:
        self._catch_up()
        self.store.prune(Filter(until=max(time.time_ns() - round(seconds * 1e9), 0)), routine=True)


def _repeat(activity: str, job: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    failing = False
    while not stop.is_set():
        try:
            job()
        except UserError as error:
            if not failing and not stop.is_set():
                logger.warning("Trouble %s, which will be tried again: %s", activity, error)
            failing = True
        except Exception as fault:
            report_fault(activity, fault)
        else:
            failing = False
        stop.wait(seconds)
