"""The pytest plugin. pytest loads it in every project, so it imports nothing until a test uses it."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from otel_agent.testing.runs import Runs

_RUNS = pytest.StashKey["Runs"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("otel-agent").addoption(
        "--record-agent-runs",
        action="store_true",
        help="Run the tests marked agent_replay for real, and save their recordings.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agent_replay(file, **options): replay the recording in that file, relative to the test's folder.",
    )


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if isinstance(item, pytest.Function) and item.get_closest_marker("agent_replay"):
            item.fixturenames = list(dict.fromkeys([*item.fixturenames, "agent_runs"]))


@pytest.fixture
def agent_runs(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Runs"]:
    """The runs that this test makes. They go to a folder of their own, and to no endpoint."""
    from otel_agent.testing.runs import capture_runs

    with capture_runs(tmp_path_factory.mktemp("otel-agent")) as runs:
        request.node.stash[_RUNS] = runs
        yield runs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    marker = item.get_closest_marker("agent_replay")
    if _RUNS not in item.stash:
        return (yield)
    runs = item.stash[_RUNS]
    try:
        if marker is None:
            return (yield)
        file = item.path.parent / (marker.args[0] if marker.args else _default_file(item))
        if item.config.getoption("--record-agent-runs"):
            return (yield from _recording(file, runs))
        return (yield from _replaying(file, marker.kwargs))
    except BaseException as error:
        if runs.spans and (tree := runs.tree()) not in str(error):
            item.add_report_section("call", "agent runs", tree)
        raise


def _default_file(item: pytest.Item) -> Path:
    name = "".join(letter if letter.isalnum() else "_" for letter in item.nodeid.partition("::")[2])
    return Path("recordings", item.path.stem, f"{name}.jsonl")


def _recording(file: Path, runs: "Runs") -> Generator[None, Any, Any]:
    import msgspec

    try:
        return (yield)
    finally:
        # A failing test's run is kept too: it is the bad run that the fix is tried on.
        if runs.spans:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(msgspec.json.Encoder().encode_lines(runs.spans))


def _replaying(file: Path, options: Any) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    from otel_agent.control.replay.replayer import replay
    from otel_agent.tracing.steering import process_steerers

    if not file.exists():
        remedy = "Make it with `pytest --record-agent-runs`, or `otel-agent export RUN -o FILE`."
        pytest.fail(f"There is no recording at {file}. {remedy}", pytrace=False)
    replaying = replay(file, **options)
    # For the whole process, since async test runners run a test in a context of their own.
    process_steerers.append(replaying)
    try:
        result = yield
    except BaseException as error:
        replaying.raise_if_hidden(error)
        raise
    finally:
        process_steerers.remove(replaying)
    replaying.raise_if_hidden(None)
    return result
