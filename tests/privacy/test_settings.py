"""Users' own rules, the fingerprint key, and the capture switch."""

import json
import os
import re
import subprocess
import sys
import textwrap

import pytest

from otel_agent.faults import UserError
from otel_agent.privacy.fingerprints import KEY_FILE
from otel_agent.privacy.marks import WITHHELD, without_fingerprints
from otel_agent.privacy.masker import masker_for
from otel_agent.privacy.settings import (
    CAPTURE_VARIABLE,
    GENAI_CAPTURE_VARIABLE,
    Masking,
    content_capture_enabled,
)


def masked(home, masking, value):
    masker = masker_for(home, masking)
    result = masker.json(json.dumps(value))
    assert masker.json(result) == result
    return json.loads(without_fingerprints(result))


def test_a_mark_names_the_users_rule_and_never_the_match(home):
    masking = Masking(patterns={"login": r"(?<=//)\w+!\w+", "staff": re.compile(r"\d{6}")})
    value = ["網址 ftp://bo!hunter2/x 和 123456", 654321, {"input_tokens": 123456}]
    assert masked(home, masking, value) == [
        "網址 ftp://[masked:login]/x 和 [masked:staff]",
        "[masked:staff]",
        {"input_tokens": 123456},
    ]


def test_users_fields_match_whole_words_in_any_style(home):
    value = {"baseSalary": 5, "salary_band": 2, "月薪": [1], "Зарплата": 3, "note": "pay_grade=B2 ok"}
    assert masked(home, Masking(fields=["salary", "payGrade", "月薪", "зарплата"]), value) == {
        "baseSalary": "[masked:field]",
        "salary_band": 2,
        "月薪": "[masked:field]",
        "Зарплата": "[masked:field]",
        "note": "pay_grade=[masked:field] ok",
    }


def test_the_allow_list_takes_fields_values_and_patterns(home):
    masking = Masking(allow=["store_address", "help@example.com", re.compile(r".*@shop\.test")])
    value = {"storeAddress": "1 High St", "address": "2 Low St", "to": "help@example.com a@shop.test a@b.co"}
    assert masked(home, masking, value) == value | {
        "address": "[masked:address]",
        "to": "help@example.com a@shop.test [masked:email]",
    }


def test_the_hook_sees_each_text_after_the_rules(home):
    masking = Masking(hook=lambda text: text.replace("Ann", 'a "name"'))
    value = {"Ann": ["Ann a@b.co", json.dumps({"n": "Ann"})]}
    assert masked(home, masking, value) == {"Ann": ['a "name" [masked:email]', json.dumps({"n": 'a "name"'})]}


@pytest.mark.parametrize("hook", [lambda text: {}[text], lambda text: None])
def test_a_hook_that_fails_withholds_the_text_and_says_so_once(home, hook, caplog):
    masker = masker_for(home, Masking(hook=hook))
    assert masker.text("private") == WITHHELD
    assert json.loads(masker.json('{"a": "private"}')) == {"a": WITHHELD}
    assert len(caplog.records) == 1
    assert "private" not in caplog.text


@pytest.mark.parametrize(
    "given",
    [{"patterns": ["("]}, {"patterns": {"a b": "x"}}, {"fields": [""]}, {"allow": [5]}, {"hook": "x"}],
)
def test_bad_settings_are_refused_at_once(given):
    with pytest.raises(UserError, match="Masking"):
        Masking(**given)


def test_a_fingerprint_depends_on_the_value_and_the_folders_key(masker, home, tmp_path):
    assert masker.text("clean") == "clean"
    assert not home.exists()
    mark = masker.text("a@b.co")
    assert masker.json('"a@b.co"') == f'"{mark}"'
    assert mark not in (masker.text("b@b.co"), masker_for(tmp_path / "other").text("a@b.co"))
    assert os.name == "nt" or (home / KEY_FILE).stat().st_mode & 0o077 == 0


def test_processes_that_start_together_agree_on_a_key(masker, home):
    script = (
        "import sys, pathlib; from otel_agent.privacy.masker import masker_for;"
        "masker = masker_for(pathlib.Path(sys.argv[1])); print(flush=True); print(masker.text(input()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script, home], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print("a@b.co", file=process.stdin, flush=True)
    assert {process.communicate()[0].strip() for process in processes} == {masker.text("a@b.co")}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_a_thread_masks_can_mask(home):
    script = """
        import base64, os, pathlib, signal, sys, threading
        from otel_agent.privacy.masker import masker_for

        masker = masker_for(pathlib.Path(sys.argv[1]))
        mark = masker.text("a@b.co")
        noise = lambda: base64.b64encode(os.urandom(30_000)).decode()
        threading.Thread(target=lambda: [masker.text(noise()) for _ in range(200)], daemon=True).start()
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(not masker.text(noise() + " a@b.co").endswith(mark))
            assert os.wait()[1] == 0
        os._exit(0)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script), home], check=True)


def test_a_folder_that_cannot_be_written_still_masks_stably(tmp_path):
    (tmp_path / "file").touch()
    first, second = (masker_for(tmp_path / "file" / "home").text("a@b.co") for _ in range(2))
    assert first == second != without_fingerprints(first) == "[masked:email]"


@pytest.mark.parametrize(
    ("explicit", "ours", "genai", "expected"),
    [
        (None, "", "", True),
        (None, "", "SPAN_ONLY", True),
        (None, " False", "", False),
        (None, "flase", "", False),
        (None, "true", "NO_CONTENT", False),
        (None, "", "false", False),
        (True, "false", "false", True),
        (False, "true", "", False),
    ],
)
def test_the_capture_switch(monkeypatch, explicit, ours, genai, expected):
    monkeypatch.setenv(CAPTURE_VARIABLE, ours)
    monkeypatch.setenv(GENAI_CAPTURE_VARIABLE, genai)
    assert content_capture_enabled(explicit) is expected
