import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.privacy.marks import WITHHELD, has_mask, without_fingerprints
from otel_agent.privacy.masker import masker_for


def masked(masker, value, **options):
    return json.loads(without_fingerprints(masker.json(json.dumps(value, **options))))


@pytest.mark.parametrize("value", ["x", 'a"b\\', 1234, -1.5e-7, ["a", "]"], {"user": "}", "n": [1]}])
@pytest.mark.parametrize(
    "key",
    ["password", "apiKey", "APIkey", "credentials_json", "X-API-Key", "db_token", "SECRET_KEY_BASE", "密碼"],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_whatever_a_secret_key_holds_is_masked_at_any_depth(masker, key, value, indent):
    inner = json.dumps({"a": [{key: value, "kept": 1}]}, indent=indent)
    expected = {"a": [{key: "[masked:secret]", "kept": 1}]}
    assert masked(masker, json.loads(inner), indent=indent) == expected
    assert json.loads(json.loads(masked(masker, json.dumps(inner)))) == expected
    in_prose = masked(masker, "reply: " + json.dumps(inner))
    assert json.loads(json.loads(in_prose.removeprefix("reply: "))) == expected


def test_credentials_nested_in_a_config_are_masked(masker):
    config = {"storage": {"region": "eu", "aws": {"aws_secret_access_key": "abc", "session_token": "def"}}}
    assert masked(masker, config)["storage"] == {
        "region": "eu",
        "aws": {"aws_secret_access_key": "[masked:secret]", "session_token": "[masked:secret]"},
    }


def test_personal_fields_numbers_and_keys_are_masked(masker):
    person = {
        "billingAddress": {"city": "Springfield"},
        "Address Line 1": "12 Main St",
        "dateOfBirth": "1990-03-03",
        "medical_history": ["asthma"],
        "contact": 13812345678,
        "bo@example.com": 1,
        "headers": [["authorization", "abc 123"], {"name": "Cookie", "value": "a=b"}],
    }
    assert masked(masker, person) == {
        "billingAddress": "[masked:address]",
        "Address Line 1": "[masked:address]",
        "dateOfBirth": "[masked:birth_date]",
        "medical_history": "[masked:health]",
        "contact": "[masked:phone]",
        "[masked:email]": 1,
        "headers": [["authorization", "[masked:secret]"], {"name": "Cookie", "value": "[masked:secret]"}],
    }


def test_a_mark_is_not_taken_for_a_fields_name(masker):
    once = masker.json(json.dumps({"sk-" + "abc123" * 4: "in use", "Cookie": "a", "value": "kept"}))
    assert masker.json(once) == once
    assert list(json.loads(without_fingerprints(once)).values()) == ["in use", "[masked:secret]", "kept"]


def test_counts_ids_and_look_alike_keys_keep_their_bytes(masker):
    encoded = (
        '{"max_tokens": 1e3, "total_tokens":13812345678, "author":"Ann", "ip_address":"10.0.0.1",'
        ' "order_id": "4111111111111111", "password": null, "has_password": true, "api_key": "",'
        ' "fields": ["password", "token"], "logprobs": [{"token": "Hi", "logprob": -0.10}]}'
    )
    assert masker.json(encoded) == encoded


def test_a_tool_schema_stays_usable_but_its_samples_are_masked(masker):
    def schema(sample):
        address = {"type": "object", "properties": {"street": {"type": "string"}}}
        return {
            "$defs": {"Address": address},
            "properties": {
                "password": {"description": "The password", "type": "string", "default": sample},
                "token": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
                "address": {"$ref": "#/$defs/Address"},
            },
            "required": ["password", "address"],
        }

    assert masked(masker, schema("hunter2")) == schema("[masked:secret]")
    assert masked(masker, {"password": {"type": "string", "value": "x"}}) == {"password": "[masked:secret]"}


@pytest.mark.parametrize(
    "encoded",
    [
        '{"password": "hunter2", "password": ""}',
        r'{"p\u0061ssword": "hunter2"}',
        r'"redis:\/\/bo:hunter2@db"',
        r'"\ud83d password\u003dhunter2"',
        "[" * 500 + '{"password": "hunter2"}' + "]" * 500,
    ],
    ids=["repeated key", "escaped letter", "escaped slash", "half a surrogate pair", "deep"],
)
def test_unusual_json_hides_nothing(masker, encoded):
    for result in masker.json(encoded), masker.text(encoded):
        json.loads(result)
        assert "hunter2" not in result


def test_json_in_json_past_any_real_depth_is_withheld(masker):
    text = "bo@example.com"
    for _ in range(30):
        text = '"' + text.replace("\\", r"\u005c").replace('"', r"\u0022") + '"'
    result = masker.json(text)
    assert WITHHELD in result
    assert "bo@" not in result


FRAGMENTS = [
    *"\"'\\{}[](),:= \n\t-.@/<>是é",
    *["password", "token", "address", "dob", "phone", "Cookie", "value", "type", "string", "default", " is "],
    *["a@b.co", "13812345678", "4111 1111 1111 1111", "://a:", "Bearer ", "abc123", "密碼", "[masked:"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
values = st.recursive(
    texts | st.sampled_from([None, True, 7, 13812345678, -13812345678, 1.5, *FRAGMENTS]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(FRAGMENTS) | texts, inner, max_size=3)
        | inner.map(json.dumps)
        | inner.map(repr)
    ),
    max_leaves=8,
)


def assert_same_structure(before, after):
    if isinstance(after, str) and has_mask(after):
        return
    assert type(after) is type(before)
    if isinstance(before, list | tuple):
        for pair in zip(before, after, strict=True):
            assert_same_structure(*pair)
    else:
        assert after == before


def test_any_json_stays_valid_and_masking_again_changes_nothing(masker, tmp_path):
    with_another_key = masker_for(tmp_path / "other")

    @settings(max_examples=600, derandomize=True, deadline=None, database=None)
    @given(values, st.booleans())
    def check(value, ascii_only):
        encoded = json.dumps(value, ensure_ascii=ascii_only)
        result = masker.json(encoded)
        assert_same_structure(*(json.loads(text, object_pairs_hook=tuple) for text in (encoded, result)))
        assert with_another_key.json(result) == result
        assert WITHHELD not in result

    check()


def test_hits_are_the_edits_that_masking_makes(masker):
    assert [hit[:2] for hit in masker.hits("給 a@b.co 和 c@d.co")] == [(2, 8), (11, 17)]

    @settings(max_examples=300, derandomize=True, deadline=None, database=None)
    @given(texts | values.map(json.dumps))
    def check(text):
        edited = text
        for start, end, mark in reversed(masker.hits(text)):
            assert start < end
            edited = edited[:start] + mark + edited[end:]
        assert edited == masker.text(text)

    check()
