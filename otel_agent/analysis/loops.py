"""The loop rule, for a live guard and for stored runs alike.

A loop is a stretch of consecutive calls in which each call is made some number of times, with the same
arguments and the same result. That covers A-A-A, the cycle A-B-A-B-A-B, and parallel calls that end in
a different order each round.
"""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence

from otel_agent.analysis.run import Node
from otel_agent.spans.step import TOOL_KINDS, Step

REPEATS_IN_A_FINDING = 3
LONGEST_CYCLE = 32  # distinct calls; this bounds the work for each step

# With hindsight, up to this many equal answers and then a new one were a wait, not a loop.
LONGEST_WAIT = 20

# What a chat format adds to the prompt around the messages of one round.
_TOKENS_AROUND_REPLIES = 32

_SPEAKERS = frozenset({"model", "agent", "plan", "turn"})

# The agent or tool on whose behalf a call is made: its name and the digest of its input.
Asker = tuple[str, int | None] | None
_Call = tuple[str, int | None, Asker, Hashable]  # name, arguments, asker, and what came back


class _Track:
    """One sequence of calls, remembered as far back as a loop can reach."""

    __slots__ = ("_horizon", "_latest", "_position", "_repeats", "loop")

    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._latest: dict[_Call, deque[int]] = {}  # each call's last positions; the newest call is last
        self._position = 0
        self._horizon = 0  # a loop lies wholly after this position
        self.loop: list[_Call] = []  # the distinct calls of the loop that the last call is part of

    def interrupt(self) -> None:
        if self._latest:
            self._latest.clear()
            self.loop = []

    def add(self, call: _Call) -> int:
        """Return how many calls, back from this one, make a loop, or 0."""
        self._position += 1
        positions = self._latest.pop(call, None)
        if positions is None:
            positions = deque(maxlen=self._repeats)
            if len(self._latest) == LONGEST_CYCLE:
                self._horizon = self._latest.pop(next(iter(self._latest)))[-1]
        positions.append(self._position)
        self._latest[call] = positions
        self.loop = self._shortest_loop() if len(positions) == self._repeats else []
        return self._position + 1 - min(self._latest[each][0] for each in self.loop) if self.loop else 0

    def _shortest_loop(self) -> list[_Call]:
        loop = []
        start = self._position
        for call, positions in reversed(self._latest.items()):
            if positions[-1] < start:
                break
            if len(positions) < self._repeats:
                return []
            loop.append(call)
            start = min(start, positions[0])
        is_polling = len(loop) > 1 and all(call[:3] == loop[0][:3] for call in loop)
        if is_polling or start <= self._horizon:
            return []
        return loop


class LoopWatch:
    """Is told of each step that has ended, and knows which next steps would carry on a loop.

    Tool and retrieval calls are one sequence, in which nothing else matters. Model calls, agents, plans and
    turns are a sequence each, and any tool call starts those afresh.
    """

    def __init__(self, repeats: int) -> None:
        self._calls = _Track(repeats)
        self._speakers = {kind: _Track(repeats) for kind in _SPEAKERS}
        self._echoes = _Track(repeats)
        self._last_end: dict[str, int] = {}
        self._said: dict[tuple[str, int], tuple[int, int]] = {}
        self._output_tokens = 0

    def add(self, step: Step, asker: Asker) -> int:
        """Return how many steps of this one's sequence, back from it, make a loop, or 0."""
        if step.kind in TOOL_KINDS:
            if self._last_end:
                self._stop_listening()
            return _add_to(self._calls, step, asker)
        if step.kind not in _SPEAKERS:
            return 0
        track = self._speakers[step.kind]
        if step.start < self._last_end.get(step.kind, 0) and step.kind != "turn":
            # Samples drawn side by side are not answers to one another.
            track.interrupt()
            self._echoes.interrupt()
        self._last_end[step.kind] = step.end or step.start
        length = _add_to(track, step, asker)
        return max(length, self._add_echo(step)) if step.kind == "model" else length

    def would_repeat(self, step: Step, asker: Asker) -> bool:
        """Whether a step that is about to start is one more round of a loop."""
        track = self._calls if step.kind in TOOL_KINDS else self._speakers.get(step.kind)
        if track is None or repeats_allowed(step):
            return False
        for name, arguments, its_asker, _ in track.loop:
            if name == step.name and arguments == step.asked and its_asker in (asker, None):
                return True
        return step.kind == "model" and any(echo[0] == step.name for echo in self._echoes.loop)

    def _stop_listening(self) -> None:
        for track in (*self._speakers.values(), self._echoes):
            track.interrupt()
        self._last_end.clear()
        self._said.clear()

    def _add_echo(self, step: Step) -> int:
        """A conversation's prompt is never the same twice, so its loop shows in the replies.

        They are empty, or they come again while the prompt has grown by nothing but themselves. That tells
        them from a classifier, which gives one answer to many different questions.
        """
        if step.failed or step.embedding or repeats_allowed(step):
            self._echoes.interrupt()
            return 0
        if step.output_size == 0:
            return self._echoes.add((step.name, None, None, None))
        if step.usage is not None and step.output_digest is not None:
            reply = (step.name, step.output_digest)
            before = self._said.get(reply)
            if before is None and len(self._said) == LONGEST_CYCLE:
                del self._said[next(iter(self._said))]
            self._said[reply] = (step.usage.input_tokens, self._output_tokens)
            spoken = self._output_tokens
            self._output_tokens += step.usage.output_tokens
            if before is not None:
                growth = step.usage.input_tokens - before[0]
                if step.usage.output_tokens <= growth <= spoken - before[1] + _TOKENS_AROUND_REPLIES:
                    return self._echoes.add((step.name, step.output_digest, None, growth))
        self._echoes.interrupt()
        return 0


def _add_to(track: _Track, step: Step, asker: Asker) -> int:
    answer: Hashable = step.output_digest
    if step.failed:
        # Workers that each read the same setting are not looping, but a failure is one whoever meets it.
        asker, answer = None, (step.error_type, step.error_message if answer is None else answer)
    if answer is None or (step.input_digest is None and step.kind != "turn") or repeats_allowed(step):
        track.interrupt()
        return 0
    return track.add((step.name, step.asked, asker, answer))


def repeats_allowed(step: Step) -> bool:
    return step.declared is not None and step.declared.repeats_allowed


def asker_inside(step: Step, asker: Asker) -> Asker:
    """Who asks for the calls that are made inside `step`, given who asked for `step`."""
    return (step.name, step.asked) if step.kind == "agent" or step.kind in TOOL_KINDS else asker


def finished_steps(nodes: Sequence[Node]) -> Iterator[tuple[int, Step, Asker]]:
    """Each step that ran to a result or an error, with its index and its asker."""
    askers: dict[int, Asker] = {}
    for index, node in enumerate(nodes):
        step = node.step
        asker = askers.get(node.depth)
        askers[node.depth + 1] = asker_inside(step, asker)
        if step.end is not None and step.ending is None:
            yield index, step, asker


def find_loops(nodes: Sequence[Node]) -> list[list[int]]:
    """Each loop of a stored run, as indexes into `nodes`, in the order of their first steps."""
    if not _may_have_loops(nodes):
        return []
    watch = LoopWatch(REPEATS_IN_A_FINDING)
    sequences: dict[str, list[int]] = {}
    stretches: dict[str, list[tuple[int, int]]] = {}
    for index, step, asker in finished_steps(nodes):
        sequence = "tool" if step.kind in TOOL_KINDS else step.kind
        members = sequences.setdefault(sequence, [])
        members.append(index)
        if length := watch.add(step, asker):
            found = stretches.setdefault(sequence, [])
            start = len(members) - length
            while found and start < found[-1][1]:
                start = min(start, found.pop()[0])
            found.append((start, len(members)))
    return sorted(
        sequences[sequence][start:stop]
        for sequence, found in stretches.items()
        for start, stop in found
        if not _was_a_wait(nodes, sequences[sequence], start, stop)
    )


def _may_have_loops(nodes: Sequence[Node]) -> bool:
    """A quick test that clears most runs: too few steps repeat another's outcome."""
    outcomes = [
        (step.name, step.kind in TOOL_KINDS and step.asked, step.output_size != 0 and step.output_digest)
        for node in nodes
        if (step := node.step).output_digest is not None or step.failed
    ]
    return len(outcomes) - len(set(outcomes)) >= REPEATS_IN_A_FINDING - 1


def _was_a_wait(nodes: Sequence[Node], sequence: list[int], start: int, stop: int) -> bool:
    """Whether calls that all succeeded were followed at once by one of them giving a new result."""
    calls = [nodes[index].step for index in sequence[start:stop]]
    answers = {(call.name, call.asked): call.output_digest for call in calls}
    if stop == len(sequence) or len(calls) > LONGEST_WAIT * len(answers):
        return False
    after = nodes[sequence[stop]].step
    return (
        after.kind in TOOL_KINDS
        and not any(call.failed for call in (*calls, after))
        and answers.get((after.name, after.asked), after.output_digest) != after.output_digest
    )


def repeats_of(nodes: Sequence[Node]) -> dict[int, int]:
    """For folding: from the number of each step in a loop's later rounds, to its number in the first."""
    repeats = {}
    for loop in find_loops(nodes):
        firsts: dict[Hashable, int] = {}
        for index in loop:
            step, number = nodes[index].step, nodes[index].number
            asked = step.asked if step.kind in TOOL_KINDS else None
            first = firsts.setdefault((step.name, asked, step.failed, step.output_digest), number)
            if first != number:
                repeats[number] = first
    return repeats
