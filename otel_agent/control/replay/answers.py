"""Stand-ins for a step's body, which give what a recorded call gave, in the form it gave it."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any, NamedTuple

from otel_agent.control.replay.classes import Classes
from otel_agent.control.replay.errors import ReplayMismatch
from otel_agent.control.replay.order import EndingOrder
from otel_agent.control.replay.rebuild import Rebuilder
from otel_agent.control.replay.recording import Call
from otel_agent.control.tasks import in_asyncio_task
from otel_agent.faults import UserError
from otel_agent.privacy.marks import has_mask
from otel_agent.spans import names
from otel_agent.tracing.definition import Body
from otel_agent.tracing.step import Step
from otel_agent.tracing.stream_forms import Stall, rebuild

RECORDED: Any = object()

_CANCELLATION_GRACE_SECONDS = 5


class Edited(NamedTuple):
    """JSON that a person typed, to be given the recorded result's types where it fits them."""

    plain: Any


class Answer:
    """`flaws` says in what ways it is not whole. Raises ReplayMismatch if there is nothing to give."""

    def __init__(
        self,
        step: Step,
        call: Call,
        classes: Classes,
        order: EndingOrder,
        refuse: Callable[[str], ReplayMismatch],
        instead: Any = RECORDED,
    ) -> None:
        self._call = call
        self._order = order
        self._refuse = refuse
        attributes = call.span.attributes
        self._form = attributes.get(names.OUTPUT_FORM)
        self._ending = attributes.get(names.ENDING) if instead is RECORDED else None
        self.flaws: list[str] = []
        self.value: Any = None
        self._error: BaseException | None = None
        self._returned: Any = None
        if isinstance(instead, BaseException):
            self._error = instead
        elif isinstance(instead, Edited):
            self.value = Rebuilder(classes).value(instead.plain, call.json(names.OUTPUT_TYPES))
        elif instead is not RECORDED:
            self.value = instead
        else:
            self._read(Rebuilder(classes))
        self._parsed_as = self._class_to_parse(step, classes)

    def _class_to_parse(self, step: Step, classes: Classes) -> type | None:
        """The SDK runs this class's validators, so the recording's word for it is not enough."""
        parsing = self._call.json(names.OUTPUT_PARSING) or {}
        if parsing.get("tools"):
            self.flaws.append("has tool calls without their parsed_arguments")
        if "format" not in parsing:
            return None
        kind = classes.find(str(parsing["format"]))
        if kind is None or not _is_named_by(step, kind):
            self.flaws.append(
                f"is not parsed as {parsing['format']}, which the step neither names nor is given"
            )
            return None
        return kind

    def _read(self, rebuilder: Rebuilder) -> None:
        call, attributes = self._call, self._call.span.attributes
        if call.output_key in attributes:
            self.value = rebuilder.value(call.json(call.output_key), call.json(names.OUTPUT_TYPES))
            self._insist(not rebuilder.failed, "its result", rebuilder)
        if details := call.json(names.ERROR_DETAILS):
            self._error = rebuilder.value(details.get("value"), details.get("shape"))
            self._insist(isinstance(self._error, BaseException), "its exception", rebuilder)
            rebuilder.gaps.clear()  # an exception's request or connection is no part of the result
        if details := call.json(names.OUTPUT_RETURNED):
            self._returned = rebuilder.value(details.get("value"), details.get("shape"))
        if call.output_key not in attributes and self._error is None and self._ending != "cancelled":
            raise self._refuse(f"The recording has no result for {call.title}, which did not finish.")

        kept = [
            key for key in (call.output_key, names.ERROR_DETAILS, names.OUTPUT_RETURNED) if key in attributes
        ]
        if any(has_mask(attributes[key]) for key in kept):
            self.flaws.append("has masked values")
        if any(key in attributes.get(names.CUT, ()) for key in kept):
            self.flaws.append("was cut, or held media")
        if rebuilder.gaps:
            self.flaws.append(f"has plain data in place of {', '.join(sorted(set(rebuilder.gaps))[:3])}")

    def _insist(self, rebuilt: bool, what: str, rebuilder: Rebuilder) -> None:
        if not rebuilt:
            wanted = rebuilder.gaps[-1] if rebuilder.gaps else "an exception"
            if wanted.startswith("[media"):
                cause = "only the type, size and hash of media and of very long bytes are recorded"
            elif wanted.startswith("<"):
                cause = "only a description is recorded of an iterator or an object with private state"
            elif wanted.endswith("APIResponse"):
                cause = "its parse() needs the request. Return the parsed reply from the step"
            else:
                cause = "its class is not imported, or keeps private state, or the value was masked or cut"
            raise self._refuse(f"For {self._call.title}, {what} cannot be rebuilt as {wanted}: {cause}.")

    def stand_in(self, body: Body) -> Callable[[], Any]:
        if body == "generator":
            return self._items
        if body == "async_generator":
            return self._async_items
        if body == "coroutine" or self._call.span.attributes.get(names.OUTPUT_AWAITED):
            return self._awaited
        return self._in_its_turn

    def _in_its_turn(self) -> Any:
        self._order.wait_for_its_turn(self._call)
        return self._result()

    def _result(self) -> Any:
        if self._form is None or (self._error is not None and self.value is None):
            self._raise_what_ended_it()
            return self.value
        if self._form in ("generator", "async_generator"):
            return self.stand_in(self._form)()
        try:
            return rebuild(str(self._form), self._chunks(), self._parsed_as)
        except UserError as error:
            raise self._refuse(f"For {self._call.title}: {error}") from None

    async def _awaited(self) -> Any:
        if in_asyncio_task():
            await asyncio.sleep(0)  # as the real call did, it lets other tasks have a turn
            await self._order.await_its_turn(self._call)
            if self._form is None:
                await self._wait_to_be_cancelled()
        return self._result()

    def _chunks(self) -> Iterator[Any]:
        yield from self.value or ()
        yield Stall(self._wait_to_be_cancelled)
        self._raise_what_ended_it()

    def _items(self) -> Generator[Any, Any, Any]:
        for item in self.value or ():  # noqa: UP028 - `yield from` would pass `send` on to a list
            yield item
        self._raise_what_ended_it()
        return self._returned

    async def _async_items(self) -> AsyncIterator[Any]:
        for item in self.value or ():
            yield item
        await self._wait_to_be_cancelled()
        self._raise_what_ended_it()

    async def _wait_to_be_cancelled(self) -> None:
        # Whatever cancelled the recorded call, such as a deadline of the agent's, is live code still.
        if self._ending == "cancelled":
            await asyncio.sleep(self._call.seconds + _CANCELLATION_GRACE_SECONDS)

    def _raise_what_ended_it(self) -> None:
        if self._error is not None:
            raise self._error
        if self._ending is not None:
            ending = str(self._ending).replace("_", " ")
            raise self._refuse(f"The recording of {self._call.title} goes no further: it was {ending}.")


def _is_named_by(step: Step, kind: type) -> bool:
    if f" {kind.__qualname__}>" in (step.arguments or ""):
        return True
    assert step.definition.function is not None
    function = inspect.unwrap(step.definition.function)
    code = getattr(function, "__code__", None)
    if code is not None and kind.__name__ in (*code.co_names, *code.co_freevars):
        return True
    return any(parameter.default is kind for parameter in inspect.signature(function).parameters.values())
