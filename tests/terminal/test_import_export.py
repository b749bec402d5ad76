import csv
import gzip
import io
import json
import os

import duckdb
import httpx
import pytest

import otel_agent
from otel_agent.server.api import SPANS_PER_ANSWER
from otel_agent.server.parameters import MAX_WHOLE_RUNS
from otel_agent.spans.files import json_values
from otel_agent.spans.files.reading import read_file
from otel_agent.spans.otlp_json_encode import encode_json
from tests.support import corpus
from tests.support.jaeger import Jaeger
from tests.support.programs import eventually, run_cli
from tests.support.service import RunningService
from tests.support.step_logs import StepLog, write_log
from tests.support.terminal import cli


def everything(*options):
    return cli("stats", "--json", *options).json, cli("runs", "--json", "-n", 999, *options).json


@pytest.fixture
def recordings(tmp_path, runs):
    folder = tmp_path / "recordings"
    folder.mkdir()
    for name in corpus.FOLDERS:
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(encode_json(corpus.spans(name))))
    assert cli("import", folder, "--json").json["new_runs"] == sum(
        corpus.truth(n)["runs"] for n in corpus.FOLDERS
    )
    return folder


def test_importing_twice_changes_nothing(recordings, tmp_path):
    before = everything()
    assert (
        "no new spans" in cli("import", recordings, (tmp_path / "steps.jsonl").rename(tmp_path / "old")).out
    )
    assert everything() == before


def test_a_log_that_has_grown_gives_what_importing_it_once_does(tmp_path):
    log = StepLog().ask().add("model_call", model="gpt-4o-mini").add("error", message="Rate limited")
    log.model().tool().answer().healthy()
    outcomes = []
    for length in (2, 3, 6, 8, 10, None):
        cli("import", write_log(tmp_path / "log", log.events[:length]))
        outcomes.append(cli("show", "--json").json["run"]["outcome"])
    assert [outcomes[0], outcomes[1], outcomes[3], outcomes[4]] == [
        "incomplete",
        "failed",
        "ok",
        "incomplete",
    ]
    cli("import", tmp_path / "log", "--home", tmp_path / "fresh")
    assert everything() == everything("--home", tmp_path / "fresh")


def test_our_journal_imports_as_it_reads_in_place(tmp_path, home):
    with otel_agent.step("assistant", kind="agent") as step:
        step.set_output("Write to ann@" + "corp.io")
    otel_agent.flush()
    cli("import", home / "traces", "--home", tmp_path / "other")
    assert cli("export", "--home", tmp_path / "other").out == cli("export").out


def test_imports_are_masked(tmp_path, monkeypatch):
    key = "sk-" + "proj-" + "a1B2c3D4" * 6
    log = StepLog().ask(f"my key is {key}").model(key, messages=[{"role": "user", "content": key}])
    log.tool(content=key, ok=False, password="hunter2!").add("error", message=key, detail=key).add(
        "oops", text=key
    )
    path = write_log(tmp_path / "log", log)
    printed = cli("import", path, status=1)
    assert "[masked:" in (stored := cli("export").out)
    assert key not in stored + printed.err and "hunter2" not in stored

    monkeypatch.setenv("OTEL_AGENT_CAPTURE_CONTENT", "false")
    cli("import", path, "--home", tmp_path / "private", status=1)
    assert "my key is" not in cli("export", "--home", tmp_path / "private").out


def test_bad_lines_are_named_and_the_rest_kept(tmp_path):
    path = write_log(tmp_path / "log.jsonl", StepLog().healthy())
    path.write_text(path.read_text("utf-8") + "oops\n" * 25, "utf-8")
    printed = cli("import", path, "--timezone", "+08:00", status=1)
    assert printed.out == "Read 4 spans of 1 run from 1 file: 4 new spans, 1 new run, 25 problems.\n"
    assert printed.err.startswith(f"{path}:9: it is not valid JSON")
    assert printed.err.splitlines()[20].startswith("And 5 more problems")
    assert [each["line"] for each in cli("import", path, "--json", status=1).json["problems"]] == [
        *range(9, 34)
    ]


def test_standard_input(tmp_path):
    text = write_log(tmp_path / "log", StepLog().healthy()).read_text("utf-8")
    assert "4 new spans" in run_cli("import", "-", input=text).stdout


def test_pruned_runs_stay_out_and_the_user_is_told(runs, tmp_path):
    cli("prune", "--session", "looping")
    assert (
        "Left out 1 run that this store has pruned" in cli("import", tmp_path / "steps.jsonl", status=1).err
    )


@pytest.mark.parametrize("name", ["runs.jsonl", "runs.jsonl.gz", "runs.json"])
def test_an_export_opens_whole_elsewhere(recordings, tmp_path, name):
    cli("export", "-o", tmp_path / name)
    elsewhere = ("--home", tmp_path / "elsewhere")
    cli("import", tmp_path / name, *elsewhere)
    assert everything(*elsewhere) == everything()
    assert cli("export", *elsewhere).out == cli("export").out
    assert os.name == "nt" or (tmp_path / name).stat().st_mode & 0o077 == 0


def test_export_chooses_runs_by_id_or_filter(runs):
    def exported(*choice):
        lines = [json.loads(line) for line in cli("export", *choice).out.splitlines()]
        assert {line["v"] for line in lines} == {1}
        return list(dict.fromkeys(line["trace_id"] for line in lines))

    assert exported("last", runs["healthy"][:8], runs["died"]) == [runs["died"], runs["healthy"]]
    assert exported("--finding", "loop") == [runs["looping"]]


def test_an_exported_run_replays(tmp_path):
    answers = iter(["rain"])
    get_weather = otel_agent.trace_step("get_weather", kind="tool")(lambda city: next(answers))
    assistant = otel_agent.trace_step("assistant", kind="agent")(lambda: get_weather("臺北"))
    assistant()
    cli("export", "last", "-o", tmp_path / "run.jsonl")
    with otel_agent.replay(tmp_path / "run.jsonl"):
        assert assistant() == "rain"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_table_sums_to_the_statistics(recordings, tmp_path, ending):
    path = tmp_path / f"steps.{ending}"
    cli("export", "-o", path)
    stats = cli("stats", "--json").json
    sums = duckdb.connect().execute(
        "SELECT count(DISTINCT run_id), count(*) FILTER (kind = 'model'), sum(input_tokens), sum(cost_usd), "
        f"count(*) FILTER (kind = 'tool' AND status = 'failed'), max(format_version) FROM read_{ending}(?)",
        [str(path)],
    )
    usage, tool_errors = stats["usage"], sum(tool["errors"] for tool in stats["tools"])
    cost = pytest.approx(usage["cost_usd"])
    assert sums.fetchone() == (
        stats["runs"]["count"],
        usage["model_calls"],
        usage["input_tokens"],
        cost,
        tool_errors,
        1,
    )


def test_no_cell_is_a_formula(tmp_path):
    log = StepLog("=1+1").ask()
    formulas = ["=cmd|'/c calc'!A0", "+1+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", " =1", "a;=1", "＝1"]
    for formula in formulas:
        log.tool(formula, formula, ok=False).tool("number", -1)
    cli("import", write_log(tmp_path / "log", log.answer()))
    text = cli("export", "--format", "csv").out
    assert text.startswith("\ufeffrun_id,")
    cli("export", "-o", tmp_path / "steps.parquet")
    texts = "SELECT COLUMNS(* EXCLUDE start_time)::VARCHAR FROM read_parquet(?)"
    rows = duckdb.connect().execute(texts, [str(tmp_path / "steps.parquet")]).fetchall()
    assert len(rows) == 1 + 2 * len(formulas)
    for row in [*rows, *csv.reader(io.StringIO(text)), *csv.reader(io.StringIO(text), delimiter=";")]:
        assert not [cell for cell in row if cell and cell.lstrip().startswith(tuple("=+-@＝"))]
    assert "'=cmd|'/c calc'!A0" in text


def test_a_failed_export_leaves_the_old_file(runs, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "runs.jsonl").write_text("old")
    cli("export", "ffff0000", "-o", folder / "runs.jsonl", status=2)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("runs.jsonl", "old")]


def test_jaeger_takes_our_otlp_and_we_take_its_downloads(recordings, runs, tmp_path):
    cli("export", "-o", tmp_path / "runs.json")
    body = (tmp_path / "runs.json").read_bytes()
    with (
        RunningService(tmp_path / "behind") as service,
        Jaeger(tmp_path / "jaeger", service.url) as jaeger,
        httpx.Client(trust_env=False, timeout=60) as http,
    ):
        uploaded = http.post(f"{jaeger.query_url}/api/transform", content=body).raise_for_status()
        (tmp_path / "uploaded.json").write_bytes(uploaded.content)

        headers = {"Content-Type": "application/json"}
        http.post(f"{jaeger.endpoint}/v1/traces", content=body, headers=headers).raise_for_status()
        eventually(lambda: len(jaeger.trace(runs["looping"])) == 52)
        for name, route in (("ui.json", "api/traces"), ("v3.json", "api/v3/traces")):
            (tmp_path / name).write_bytes(http.get(f"{jaeger.query_url}/{route}/{runs['looping']}").content)

    def shape(path):
        return {
            (span.trace_id, span.span_id, span.parent_span_id, span.name) for span in read_file(path).spans
        }

    def totals(*options):
        stats = cli("stats", "--json", *options).json
        return stats["usage"], stats["findings"], [(tool["name"], tool["errors"]) for tool in stats["tools"]]

    assert shape(tmp_path / "uploaded.json") == shape(tmp_path / "runs.json")
    for name, scope in (("uploaded", ()), ("ui", ("--session", "looping")), ("v3", ("--session", "looping"))):
        cli("import", tmp_path / f"{name}.json", "--home", tmp_path / name)
        assert totals("--home", tmp_path / name) == totals(*scope)


def test_an_otlp_export_larger_than_the_limit_on_documents_is_read_back(tmp_path, runs, monkeypatch):
    cli("export", "-o", tmp_path / "runs.json")
    text = (tmp_path / "runs.json").read_text(encoding="utf-8")
    monkeypatch.setattr(json_values, "MAX_CHARACTERS", len(text) - 1_000)
    cli("import", tmp_path / "runs.json", "--home", tmp_path / "other")
    assert everything("--home", tmp_path / "other") == everything()

    (tmp_path / "cut.json").write_text("".join(text.splitlines(keepends=True)[:2]), encoding="utf-8")
    cut = read_file(tmp_path / "cut.json")
    assert (len(cut.spans), ["cut short" in problem.reason for problem in cut.problems]) == (4, [True])


def test_export_through_a_service_is_the_same_across_several_answers(tmp_path, home):
    logs = [StepLog(f"s{number}").healthy() for number in range(MAX_WHOLE_RUNS + 5)]
    large = StepLog("large", "2026-09-01T09:00:00").looping(SPANS_PER_ANSWER // 2)
    cli("import", write_log(tmp_path / "many.jsonl", *logs, large))
    direct = cli("export", "--format", "csv").out
    assert len(direct.splitlines()) == 1 + 4 * len(logs) + SPANS_PER_ANSWER + 2
    with RunningService(home) as service:
        assert cli("export", "--format", "csv", "--url", service.url + "/v1/traces").out == direct
        assert "`serve` printed" in cli("runs", "--url", service.url + "/elsewhere", status=2).err


@pytest.mark.parametrize("name", ["runs.csv", "runs.csv.gz", "runs.parquet"])
def test_importing_a_table_names_the_format_to_export_instead(tmp_path, runs, name):
    cli("export", "-o", tmp_path / name)
    assert "Export the runs as .jsonl" in cli("import", tmp_path / name, status=2).err


def test_a_data_folder_is_imported_without_its_bookkeeping(tmp_path, home):
    with RunningService(home) as service:
        otel_agent.configure(otlp_endpoint=service.url)
        otel_agent.trace_step(lambda: None)()
        assert otel_agent.flush(timeout=60)
        report = cli("import", home, "--home", tmp_path / "other", "--json").json
    assert (report["new_spans"], report["problems"]) == (1, [])
