"""The pytest plugin. pytest loads it in every project, so it imports nothing until a test uses it."""

import re
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from otel_agent.control.replay.replayer import Replay
    from otel_agent.testing.runs import Runs

_RUNS = pytest.StashKey["Runs"]()
_REPLAY = pytest.StashKey["Replay"]()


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


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    """A marked test's own fixtures are part of its recording, or a replay would run their calls for real."""
    is_the_tests_own = fixturedef.scope == "function" and fixturedef.argname != "agent_runs"
    if is_the_tests_own and request.node.get_closest_marker("agent_replay"):
        request.getfixturevalue("agent_runs")
    return (yield)


@pytest.fixture
def agent_runs(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Runs"]:
    """The runs that this test makes. They go to a folder of their own, and to no endpoint."""
    from otel_agent.testing.runs import capture_runs

    item = request.node
    with capture_runs(tmp_path_factory.mktemp("otel-agent")) as runs, ExitStack() as exits:
        item.stash[_RUNS] = runs
        if marker := item.get_closest_marker("agent_replay"):
            file = item.path.parent / (marker.args[0] if marker.args else _default_file(item))
            if item.config.getoption("--record-agent-runs"):
                # A failing test's run is kept too: it is the bad run that the fix is tried on.
                exits.callback(_save, runs, file)
            else:
                item.stash[_REPLAY] = exits.enter_context(_replaying(file, marker.kwargs))
        yield runs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if _RUNS not in item.stash:
        return (yield)
    runs = item.stash[_RUNS]
    try:
        try:
            return (yield)
        finally:
            if _REPLAY in item.stash:
                item.stash[_REPLAY].raise_if_hidden(sys.exception())
    except BaseException as error:
        if runs.spans and (tree := runs.tree()) not in str(error):
            item.add_report_section("call", "agent runs", tree)
        raise


def _default_file(item: pytest.Item) -> Path:
    test, _, parameters = item.nodeid.partition("::")[2].partition("[")
    name = re.sub(r"\W", "_", test)
    if parameters:
        # Prompts make long ids that differ only in case or punctuation, which a file's name would lose.
        shown = re.sub(r"\W", "_", parameters[:-1][:40])
        name += f"-{shown}-{zlib.crc32(parameters.encode(errors='replace')):08x}"
    return Path("recordings", item.path.stem, f"{name}.jsonl")


def _save(runs: "Runs", file: Path) -> None:
    import msgspec

    if runs.spans:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.Encoder().encode_lines(runs.spans))


@contextmanager
def _replaying(file: Path, options: Any) -> Iterator["Replay"]:
    from otel_agent.control.replay.replayer import replay
    from otel_agent.tracing.steering import process_steerers

    if not file.exists():
        remedy = "Make it with `pytest --record-agent-runs`, or `otel-agent export RUN -o FILE`."
        pytest.fail(f"There is no recording at {file}. {remedy}", pytrace=False)
    replaying = replay(file, **options)
    # For the whole process, since async test runners run a test in a context of their own.
    process_steerers.append(replaying)
    try:
        yield replaying
    finally:
        process_steerers.remove(replaying)
        replaying.point_out_unmet_choices()
