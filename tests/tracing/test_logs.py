"""Logging, the live console and turns."""

import time

import otel_agent
from otel_agent.spans import names
from tests.support.programs import run_python

KEY = "sk-" + "proj-" + "Zq8mW3vT7yLk2Rb9Xc4Nd6Hf1Js5Pg0AeUo"


def test_logs_are_masked_tagged_and_put_on_their_step(home, recorded):
    done = run_python(
        f"""
        import logging, otel_agent
        logging.basicConfig()
        otel_agent.setup_logging()
        otel_agent.setup_logging(console_level="info")
        log = logging.getLogger("app")
        with otel_agent.step("work"):
            log.debug("查詢 %s", {KEY!r})
            log.info("once \\x1b[2J")
            log.info("%d does not fit", {KEY!r})
            logging.getLogger("httpx").info("GET /noise")
            try:
                raise ValueError({KEY!r})
            except ValueError:
                log.exception("it failed")
        """,
    )
    file = (home / "logs" / "agent.log").read_text("utf-8")
    span = recorded.one()
    assert len(done.stderr.splitlines()) == 3
    assert done.stderr.count(span["trace_id"][:8]) == 3
    assert "\x1b" not in done.stderr
    assert file.count(f"[{span['trace_id']} {span['span_id']}]") == 4
    assert "查詢 [masked:" in file
    assert "Traceback" in file
    assert KEY[8:] not in done.stderr + file + recorded.text()
    events = [event["attributes"] for event in span["events"]]
    assert [event[names.LOG_LEVEL] for event in events] == ["DEBUG", "INFO", "INFO", "ERROR"]
    assert "ValueError: [masked:" in events[-1][names.LOG_MESSAGE]
    assert span["status"] == "unset"


def test_the_file_rotates_at_five_megabytes_and_keeps_five(home):
    run_python("""
        import logging, otel_agent
        otel_agent.setup_logging()
        for _ in range(36):
            logging.debug("word " * 200_000)
    """)
    sizes = [path.stat().st_size for path in (home / "logs").iterdir()]
    assert len(sizes) == 6
    assert max(sizes) <= 5 * 1024 * 1024


def test_the_console_shows_each_step_indented():
    done = run_python(f"""
        import otel_agent
        otel_agent.configure(console=True)
        read = otel_agent.trace_step("read", kind="tool")(lambda path, token: "字" * 300)
        with otel_agent.step("assistant", kind="agent"):
            read("a.txt", {KEY!r})
    """)
    started, calling, returned, ended = done.stderr.splitlines()
    assert started == "▶ agent assistant"
    assert calling.startswith('  ▶ tool read {"path":"a.txt","token":"[masked:')
    assert returned.startswith("  ✓ read (")
    assert returned.endswith(" " + "字" * 200 + "…")
    assert ended.startswith("✓ assistant (")


def test_turns_have_rounds_durations_and_say_if_they_call_a_function(recorded):
    for _ in range(2):
        with otel_agent.step("chat", kind="agent"):
            otel_agent.turn("user", "writer", "Draft it.")
            time.sleep(0.02)
            otel_agent.turn("writer", "user", {"tool_calls": [{"function": {"name": "save"}}]})
    first, second = [span for span in recorded.spans() if names.TURN_ROUND in span["attributes"]][2:]
    keys = [names.TURN_SENDER, names.TURN_RECIPIENT, names.TURN_ROUND, names.TURN_IS_FUNCTION_CALL]
    assert [first["attributes"][key] for key in keys] == ["user", "writer", 1, False]
    assert [second["attributes"][key] for key in keys] == ["writer", "user", 2, True]
    assert second["end_time_unix_nano"] - second["start_time_unix_nano"] >= 20_000_000
    assert first["attributes"][names.OUTPUT] == '"Draft it."'
