"""Sorting the events of home-made step logs into sessions, each of which is a run.

A span's id comes from the event that opened it, never from the file's name or length. So a log that has
grown or moved gives the same spans again, and adds only what is new. A run's id comes from the session's
name and the minute in which it began, which any event tells: `at` less `elapsed`.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from otel_agent.spans.files.step_events import StepEvent, moment_of
from otel_agent.spans.files.step_sessions import Session, id_from
from otel_agent.spans.record import Span
from otel_agent.spans.times import nanoseconds


class StepLogs:
    """Takes events in order, from any number of files, and gives each span once it is whole."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self._zone = zone
        self._sessions: dict[str, Session] = {}  # by trace id
        self._latest: dict[str, Session] = {}  # by name, as is the next
        self._in_file: dict[str, Session] = {}
        self._seen: dict[str, Session] = {}  # by event id
        self._alike_in_file: Counter[bytes] = Counter()
        self.met_time_without_zone = False

    def start_file(self) -> None:
        self._alike_in_file.clear()
        self._in_file.clear()

    def add(self, event: StepEvent) -> list[Span]:
        """Raises ValueError, with the reason. An event that an earlier file had too is passed over."""
        moment = moment_of(event)
        self.met_time_without_zone |= moment.tzinfo is None
        key = id_from(16, event.session, event.type, str(event.step), moment.isoformat(), event.elapsed)
        self._alike_in_file[key] += 1
        event_id = id_from(8, key, self._alike_in_file[key]).hex()
        name = str(event.session)
        if event_id in self._seen:
            self._in_file.setdefault(name, self._seen[event_id])
            return []
        session = self._in_file.get(name) or self._session_for(name, moment, event.elapsed)
        self._seen[event_id] = self._in_file[name] = self._latest[name] = session
        return session.add(event, event_id, nanoseconds(moment, self._zone))

    def _session_for(self, name: str, moment: datetime, elapsed: float | None) -> Session:
        """For a name's first event in a file, which goes on from another file or reuses the name."""
        began = None if elapsed is None else f"{moment - timedelta(seconds=elapsed):%Y-%m-%dT%H:%M}"
        trace_id = id_from(16, "step log", name, began).hex()
        if trace_id not in self._sessions:
            latest = self._latest.get(name)
            if latest and (elapsed is None or elapsed > latest.elapsed):
                return latest
            self._sessions[trace_id] = Session(name, trace_id)
        return self._sessions[trace_id]

    def finish(self) -> Iterator[Span]:
        """The spans that the logs left unfinished."""
        for session in self._sessions.values():
            yield from session.finish()
        self._sessions.clear()
