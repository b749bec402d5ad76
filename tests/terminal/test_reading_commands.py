import re

import pytest
from rich.cells import cell_len

import otel_agent
from tests.support.service import RunningService
from tests.support.step_logs import StepLog, write_log
from tests.support.terminal import cli


def sessions(*options):
    return [run["session"] for run in cli("runs", "--json", *options).json["runs"]]


def test_runs_filters_sorts_and_pages(runs):
    assert sessions() == ["died", "looping", "healthy"]
    assert sessions("--needs-attention") == ["died", "looping"]
    assert sessions("--finding", "loop") == sessions("--tool", "read_file") == ["looping"]
    assert sessions("--text", "會下雨") == sessions("--until", "2026-10-02") == ["healthy"]
    assert sessions("--sort", "cost", "--order", "asc", "-n", 2, "--offset", 1) == ["healthy", "looping"]


def test_a_run_that_needs_attention_does_not_look_clean(runs):
    _, died, looping, healthy = cli("runs").out.splitlines()
    assert re.search(f"^{runs['died'][:8]} .* incomplete .* was in search$", died)
    assert "ok ! loop" in looping
    assert "!" not in healthy


def test_show_puts_findings_above_the_folded_tree(runs):
    shown = cli("show", runs["looping"][:6]).out
    assert shown.index("! loop (step 2)") < shown.index('read_file ✗ path="notes.txt"') < shown.index("×25")
    assert cli("show", runs["looping"], "--all").out.count("tool read_file") == 25
    assert len(cli("show", runs["looping"], "--json").json["steps"]) == 52


def test_show_names_the_step_that_a_dead_run_was_in(runs):
    shown = cli("show").out
    assert "It was in search." in shown
    assert re.search("2  └─ tool search +unfinished", shown)


def test_a_step_in_full():
    @otel_agent.trace_step(kind="tool")
    def read_file(path):
        raise FileNotFoundError("no such file: " + "long " * 100 + "end")

    with otel_agent.step("assistant", kind="agent"), pytest.raises(FileNotFoundError):
        read_file("筆記.txt")
    shown = cli("show", "last", "--step", 1).out
    for part in ("Step 1  tool read_file ✗", '{"path": "筆記.txt"}', "long " * 100 + "end", "in read_file"):
        assert part in shown
    assert cli("show", "--step", 1, "--json").json["content"]["input"] == {"path": "筆記.txt"}


def test_turns():
    with otel_agent.step("chat", kind="agent"):
        otel_agent.turn("writer", "critic", "First line\n第二行")
        otel_agent.turn("critic", "writer", "Shorter.", function_call=True)
    assert re.fullmatch(
        "writer → critic  round 1 · step 1 · .*\n  First line\n  第二行\n\n"
        "critic → writer  round 2 · step 2 · .* · function call\n  Shorter.\n",
        cli("show", "--turns").out,
    )
    assert [row["turn"]["sender"] for row in cli("show", "--turns", "--json").json] == ["writer", "critic"]


def test_stats_tables(runs):
    shown = cli("stats", "--bucket", "1d").out
    assert "3 (2 ok, 1 incomplete)" in shown
    assert re.search(r"\nread_file +25 +25 +0% +83\d ms", shown)
    assert re.search(r"\ngpt-4o-mini +29 +0 +23,870 +1,840 +\$0.0047 ", shown)
    assert len(shown.partition("FROM")[2].splitlines()) == 4


@pytest.mark.parametrize(
    ("options", "failure"),
    [
        ("--fail-under-completion 0.66 --fail-over-cost 0.005 --fail-on-finding guardrail", None),
        ("--fail-under-completion 100% --fail-on-finding any --session healthy", None),
        ("--fail-under-completion 70%", "66.7%, below 70%"),
        ("--fail-under-completion 0.1 --session nobody", "no run has ended"),
        ("--fail-over-cost 0.004", "$0.0047, above $0.0040"),
        ("--fail-on-finding guardrail --fail-on-finding loop", "loop in 1 run"),
    ],
)
def test_thresholds(runs, options, failure):
    printed = cli("stats", "--json", *options.split(), status=1 if failure else 0)
    assert "usage" in printed.json
    assert failure in printed.err if failure else printed.err == ""


def test_an_unpriced_model_is_not_free(tmp_path):
    cli("import", write_log(tmp_path / "log", StepLog().ask().model("Hi", model="home-made").answer()))
    stats = cli("stats", "--fail-over-cost", 100, status=1)
    assert "the cost of 1 call is unknown" in stats.err
    for shown in (stats.out, cli("runs").out, cli("show").out, cli("show", "--step", 1).out):
        assert "$" not in shown


def test_an_empty_folder_says_what_to_do_and_is_not_created(home):
    assert "otel-agent demo" in cli("runs").err
    assert cli("stats", "--json").json["runs"]["count"] == 0
    assert cli("show", status=2).err.count("\n") == 1
    assert not home.exists()


def test_the_answers_are_the_same_with_a_service(runs, home, tmp_path, monkeypatch):
    asked = [
        ["runs"],
        ["stats"],
        ["show", runs["looping"]],
        ["show", runs["healthy"], "--step", 2],
        ["export"],
    ]
    alone = [cli(*command) for command in asked]
    with RunningService(home, token="a-long-enough-token") as service:
        assert [cli(*command) for command in asked] == alone
        monkeypatch.setenv("OTEL_AGENT_HOME", str(tmp_path / "elsewhere"))
        assert "OTEL_AGENT_TOKEN" in cli("runs", "--url", service.url, status=2).err
        monkeypatch.setenv("OTEL_AGENT_TOKEN", service.token)
        assert [cli(*command, "--url", service.url) for command in asked] == alone
        again = cli("import", tmp_path / "steps.jsonl", "--url", service.url, "--json").json
        assert (again["runs"], again["new_spans"]) == (3, 0)
        assert [cli(*command, "--url", service.url) for command in asked] == alone


HOSTILE = "\x1b]0;t\x07\x1b[2J\x9b1m\u202e\r[bold red]讀取[/]\nError: fake"


@pytest.mark.parametrize("columns", [None, 80, 140])
def test_trace_content_stays_text_and_lines_fit(monkeypatch, columns):
    with otel_agent.session(HOSTILE, user=HOSTILE), otel_agent.step(HOSTILE, kind="agent") as agent:
        with otel_agent.step(HOSTILE, kind="model", model=HOSTILE) as model:
            model.set_output(HOSTILE)
        for _ in range(4):
            with pytest.raises(ValueError), otel_agent.step(HOSTILE, kind="tool"):
                raise ValueError(HOSTILE * 5)
        otel_agent.turn(HOSTILE, HOSTILE, HOSTILE)
        agent.set_output({HOSTILE: HOSTILE})
    if columns:
        monkeypatch.setenv("COLUMNS", str(columns))
    views = [["runs"], ["stats"], ["show"], ["show", "--turns"], *(["show", "--step", n] for n in (0, 1, 2))]
    for view in views:
        shown = cli(*view).out
        assert not re.search(
            "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nError: fake", shown + cli(*view, "--json").out
        )
        assert columns or "[bold red]讀取[/]" in shown
        # A traceback's lines stay whole, for an editor to follow.
        assert max(map(cell_len, shown.partition("\nTraceback\n")[0].splitlines())) <= (columns or 10_000)


def test_columns_line_up_under_chinese(tmp_path):
    log = (
        StepLog().ask().tool("查詢天氣", "下雨", city="臺北市").tool("ascii", "rain", city="Taipei").answer()
    )
    cli("import", write_log(tmp_path / "log", log))
    assert len({cell_len(line) for line in cli("show").out.splitlines()[-4:]}) == 1


def test_an_agents_and_a_buckets_cost_say_when_calls_are_unpriced(tmp_path):
    cli("import", write_log(tmp_path / "mixed.jsonl", StepLog().ask().model().model(model="acme").answer()))
    rows = [
        row for row in cli("stats", "--bucket", "1h").out.splitlines() if row.startswith(("agent", "2026"))
    ]
    assert ["$0.00016+" in row for row in rows] == [True, True]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("traces/a.jsonl", '{"v": 99}\n', "Upgrade otel-agent"), ("prices.toml", "[acme", "not valid TOML")],
)
def test_doctor_names_a_file_that_other_commands_cannot_read(home, name, content, said):
    (home / "traces").mkdir(parents=True)
    (home / name).write_text(content)
    assert said in cli("doctor", status=1).out
