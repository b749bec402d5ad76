"""Moving and keeping stores: copies, backups and other releases."""

import gzip
import json
import shutil
from contextlib import closing

import msgspec
import pytest

from otel_agent.faults import UserError
from otel_agent.store import analyst, schema
from otel_agent.store.opening import STORE_FILE, open_store
from otel_agent.store.views import Filter
from tests.store.conftest import on_duckdb, on_shared_engines
from tests.store.runs import chat, everything_in, ids, numbered, run, tool, write_journal
from tests.store.write_release import RELEASES, contents_of
from tests.support import corpus
from tests.support.programs import run_cli


def test_a_copy_answers_the_same_and_remembers_what_was_pruned(opened, new_address, home):
    source = opened("duckdb://")
    source.add(corpus.spans(corpus.FOLDERS[0]) + run(1, chat(), user="ann") + run(2, tool(), session="s"))
    source.prune(Filter(user="ann"))
    target = opened(new_address())
    for _ in range(2):
        source.copy_to(target)
    target.add(run(1, chat()))
    assert everything_in(target) == everything_in(source)


def test_the_command_moves_a_folder_into_clickhouse(home, tmp_path):
    write_journal(home, run(1, chat()) + run(2, tool()))
    address = f"chdb://{tmp_path / 'clickhouse'}"
    assert "Copied 2 runs with 4 spans" in run_cli("copy-store", address).stdout
    elsewhere = {"OTEL_AGENT_STORE": address, "OTEL_AGENT_HOME": str(tmp_path / "elsewhere")}
    assert run_cli("stats", "--json", env=elsewhere).stdout == run_cli("stats", "--json").stdout
    assert "onto itself" in run_cli("copy-store", home / STORE_FILE, check=False).stderr


def test_backup_and_restore_by_command(home, tmp_path):
    write_journal(home, run(1, chat()))
    backup = tmp_path / "backup.duckdb"
    run_cli("copy-store", backup)
    before = run_cli("runs", "--json").stdout
    shutil.rmtree(home)
    run_cli("copy-store", "--from", backup, "duckdb://")
    assert run_cli("runs", "--json").stdout == before
    assert "no store at" in run_cli("copy-store", "--from", tmp_path / "x.duckdb", backup, check=False).stderr


@on_duckdb
def test_backup_and_restore_by_copying_the_folder(store, home, tmp_path):
    write_journal(home, run(1, chat()))
    store.add(run(2, tool()))
    store.catch_up()
    before = everything_in(store)
    store.close()
    shutil.copytree(home, tmp_path / "restored")
    with closing(open_store(tmp_path / "restored")) as restored:
        restored.catch_up()
        assert everything_in(restored) == before


@on_shared_engines
def test_clickhouse_is_backed_up_into_a_file(store, opened, tmp_path):
    store.add(run(1, chat()) + run(2, tool()))
    backup = opened(str(tmp_path / "backup.duckdb"))
    store.copy_to(backup)
    assert everything_in(backup) == everything_in(store)


def test_a_newer_store_is_refused_untouched(opened, home):
    def files():
        return {path: path.read_bytes() for path in home.glob(STORE_FILE + "*") if path.suffix != ".lock"}

    store = opened()
    store.add(run(1))
    store._engine.set_mark(schema.VERSION_MARK, str(schema.SCHEMA_VERSION + 1))
    store.close()
    before = files()
    for _ in range(2):
        with pytest.raises(UserError, match="newer otel-agent"):
            opened()
    assert files() == before


def test_a_newer_journal_is_refused(store, home):
    write_journal(home, [msgspec.structs.replace(span, v=99) for span in run(1)])
    with pytest.raises(UserError, match="newer"):
        store.catch_up()


def test_an_older_store_is_migrated_once_and_analysed_again(opened, monkeypatch):
    with closing(opened()) as store:
        store.add(run(1))
    migrated = []
    monkeypatch.setitem(schema.MIGRATIONS, schema.SCHEMA_VERSION, migrated.append)
    monkeypatch.setattr(schema, "SCHEMA_VERSION", schema.SCHEMA_VERSION + 1)
    monkeypatch.setattr(analyst, "ANALYSIS_VERSION", 999)
    opened().close()
    store = opened()
    store.catch_up()
    assert (len(migrated), ids(store)) == (1, numbered(1))
    assert store._engine.select(f"SELECT rules FROM {store._engine.current_runs}")[0][0].startswith("999 ")


@pytest.mark.parametrize("part", ["journal", "store"])
@pytest.mark.parametrize("release", sorted(RELEASES.glob("*.*")), ids=lambda release: release.name)
def test_what_a_release_wrote_opens_whole(release, part, home):
    if part == "journal":
        shutil.copytree(release / "traces", home / "traces")
    else:
        home.mkdir()
        (home / STORE_FILE).write_bytes(gzip.decompress((release / f"{STORE_FILE}.gz").read_bytes()))
    expected = json.loads((release / "expected.json").read_bytes())
    with closing(open_store(home)) as store:
        store.catch_up()
        assert msgspec.to_builtins(contents_of(store)) == expected
        assert ids(store, text="臺北")
