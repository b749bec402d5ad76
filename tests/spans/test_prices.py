from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.faults import UserError
from otel_agent.spans.model_names import plain_name
from otel_agent.spans.prices import Prices, load_prices
from otel_agent.spans.step import Billing, Step
from otel_agent.spans.usage import Usage
from tests.support.programs import run_python

MILLION_IN = Usage(1_000_000)
ON_BEDROCK = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def call(model, usage=MILLION_IN, at=datetime(2026, 6, 1, tzinfo=UTC), **facts):
    start = int(at.timestamp()) * 10**9
    return Step("id", None, "model", "call", start, start, model=model, usage=usage, **facts)


def by_genai_prices(provider, model, usage, at, tier=None, hour_tokens=0):
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=hour_tokens,
        output_reasoning_tokens=usage.reasoning_tokens,
    )
    context = tier and {"service_tier": tier}
    price = genai_prices.calc_price(
        tokens, model, provider_id=provider, genai_request_timestamp=at, price_context=context
    )
    return pytest.approx(float(price.total_price), rel=1e-9, abs=1e-15)


def is_sold_by_token(model):
    prices = [model.prices] if isinstance(model.prices, ModelPrice) else [p.prices for p in model.prices]
    return all(price.input_mtok is not None for price in prices)


LISTED = [
    (provider.id, model)
    for provider in get_snapshot().providers
    for model in provider.models
    if model.is_match(model.id) and is_sold_by_token(model)
]
INTRICATE = [
    (provider, model)
    for provider, model in LISTED
    if isinstance(model.prices, list) or model.price_variants or "Tier" in repr(model.prices)
]


def test_every_listed_model_costs_what_genai_prices_says():
    usage, at = Usage(300_000, 9000, 70_000, 5000, 2000), datetime(2026, 11, 3, 2, tzinfo=UTC)
    assert len(LISTED) > 1000
    for provider, model in LISTED:
        cost = Prices().cost(call(model.id, usage, at, provider=provider))
        assert cost == by_genai_prices(provider, model.id, usage, at), (provider, model.id)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    listed=st.sampled_from([(provider, model.id) for provider, model in INTRICATE]),
    read=st.integers(0, 1_200_000) | st.sampled_from([128_000, 200_000, 200_001, 271_999, 272_000, 272_001]),
    written=st.integers(0, 100_000),
    shares=st.tuples(*[st.floats(0, 0.5)] * 4),
    at=st.datetimes(datetime(2024, 1, 1), datetime(2027, 12, 31), timezones=st.just(UTC)),
    tier=st.sampled_from([None, "priority", "flex"]),
)
def test_dates_hours_and_tiers_are_exact(listed, read, written, shares, at, tier):
    provider, model = listed
    usage = Usage(read, written, int(read * shares[0]), int(read * shares[1]), int(written * shares[2]))
    hour_tokens = int(usage.cache_write_tokens * shares[3])
    cost = Prices().cost(call(model, usage, at, provider=provider, billing=Billing(tier, hour_tokens)))
    assert cost == by_genai_prices(provider, model, usage, at, tier, hour_tokens)


def test_each_call_has_the_price_of_its_own_date():
    dates = [datetime(2025, month, 1, tzinfo=UTC) for month in (5, 7, 5)]
    assert [Prices().cost(call("o3", at=at)) for at in dates] == [10, 2, 10]


@pytest.mark.parametrize(
    ("provider", "model", "listed_as"),
    [
        ("gcp.gen_ai", "models/gemini-2.5-flash", ("google", "gemini-2.5-flash")),
        ("x_ai", "grok-3", ("x-ai", "grok-3")),
        ("azure.ai.inference", "gpt-4o", ("azure", "gpt-4o")),
        ("groq.chat", "llama-3.3-70b-versatile", ("groq", "llama-3.3-70b-versatile")),
        ("openai", "deepseek-chat", ("deepseek", "deepseek-chat")),
        ("strands-agents", "claude-sonnet-4-5", ("anthropic", "claude-sonnet-4-5")),
        (None, "openai/gpt-4o", ("openai", "gpt-4o")),
        (None, "text-embedding-3-small", ("openai", "text-embedding-3-small")),
        (None, ON_BEDROCK, ("aws", ON_BEDROCK)),
    ],
)
def test_providers_and_models_as_emitters_name_them(provider, model, listed_as):
    at = datetime(2026, 6, 1, tzinfo=UTC)
    assert Prices().cost(call(model, provider=provider)) == by_genai_prices(*listed_as, MILLION_IN, at)


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        (None, None),
        ("openai", "acme-1"),
        ("ollama", "deepseek-r1"),
        ("groq", "gpt-4o"),
        ("openai", "whisper-1"),
    ],
)
def test_an_unknown_price_is_not_zero(provider, model):
    assert Prices().cost(call(model, provider=provider)) is None


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("gpt-4o-mini", ["gpt-4o-mini-2024-07-18", "openai/gpt-4o-mini", "openai:gpt-4o-mini"]),
        ("gpt-4", ["gpt-4-0613"]),
        ("claude-sonnet-4-5", ["claude-sonnet-4-5@20250929", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"]),
        ("claude-sonnet-4", ["claude-sonnet-4-0", "claude-sonnet-4-20250514"]),
        ("mistral-large", ["mistral-large-latest", "mistral-large-2411"]),
        ("gemini-2.0-flash", ["models/gemini-2.0-flash-001"]),
        ("text-embedding-004", []),
        ("llama3-70b-8192", []),
        ("Acme/Custom-7B", []),
    ],
)
def test_one_name_for_a_model(name, forms):
    assert {plain_name(form) for form in [name, *forms]} == {name}


OWN = """# Dollars for a million tokens
["Acme-1.5"]
input = 2
output = 8.0
cache_read = 0.5

[["gpt-4o-mini"]]
since = 2026-03-01
input = 0.10
output = 0.40
"""


def save(home, content):
    home.mkdir(exist_ok=True)
    (home / "prices.toml").write_bytes(content)


@pytest.mark.parametrize("content", [OWN.encode(), OWN.replace("\n", "\r\n").encode("utf-8-sig")])
def test_own_prices_come_first(home, content):
    save(home, content)
    prices = load_prices(home)
    assert prices.cost(call("acme-1.5-2026-01-15", Usage(3_000_000, 1_000_000, 1_000_000, 1_000_000))) == 12.5
    assert prices.cost(call("gpt-4o-mini-2024-07-18")) == pytest.approx(0.10)
    assert prices.cost(call("gpt-4o-mini", at=datetime(2026, 2, 28, tzinfo=UTC))) == pytest.approx(0.15)


def test_the_version_follows_the_file(home):
    versions = [load_prices(home).version]
    for content in (OWN, OWN, OWN.replace("8.0", "9.0")):
        save(home, content.encode())
        versions.append(load_prices(home).version)
    assert versions[1] == versions[2] and len(set(versions)) == 3
    assert genai_prices.__version__ in versions[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OWN.encode("utf-16"), "not UTF-8"),
        (b"[acme-1.5]\ninput = 1\noutput = 2", "in quotes"),
        (b"[acme]\ninput = 1,5\noutput = 2", "line 2"),
        (b"[acme]\ninput = 1", "output"),
        (b"[acme]\ninput = -1\noutput = 2", ">= 0"),
        (b"[acme]\ninput = nan\noutput = 2", "input"),
        (b"[acme]\ninput = 1\noutput = 2\ncached = 1", "cached"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(home, content, cause):
    save(home, content)
    with pytest.raises(UserError, match=rf"prices\.toml.*{cause}"):
        load_prices(home)


def test_the_price_list_is_not_loaded_until_it_is_needed(home):
    source = """
        import pathlib, sys
        from otel_agent.analysis.summary import analyse
        from otel_agent.spans.prices import load_prices
        print(bool(load_prices(pathlib.Path(sys.argv[1])).version), "genai_prices" in sys.modules)
    """
    assert run_python(source, home).stdout.split() == ["True", "False"]
