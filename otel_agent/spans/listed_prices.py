"""Published prices, from genai-prices. Importing this takes over half a second, so do it late.

Its `calc_price` takes over 100 µs a call, so a model is looked up once and its rates are kept.
"""

from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from otel_agent.spans.model_names import without_route
from otel_agent.spans.rates import Rates, Tariff

# The conventions' and frameworks' provider names that genai-prices misses or mistakes.
_PROVIDER_PREFIXES = {
    "azure": "azure",
    "az.": "azure",
    "gcp": "google",
    "aws": "aws",
    "x_ai": "x-ai",
    "xai": "x-ai",
    "together": "together",
}
# Their clients speak to many other services, so the name says little about who is paid.
_PROTOCOLS = ("openai", "anthropic")
# A model run on the user's own hardware is not billed at its maker's price.
_SELF_HOSTED = ("ollama", "vllm", "lmstudio", "lm_studio", "llama", "sglang", "local", "transformers", "mlx")

_TOKEN_PRICES = (
    "input_mtok",
    "output_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    "output_reasoning_mtok",
    "requests_kcount",
)

# Each tier's rates with the input size above which they hold, the highest tier first.
Tiers = list[tuple[int, Rates]]


def find_tariff(provider: str | None, model_names: list[str], service_tier: str | None) -> Tariff | None:
    """The tariff of the first of `model_names` that is listed."""
    stated = (provider or "").lower()
    if stated.startswith(_SELF_HOSTED):
        return None
    snapshot, seller = get_snapshot(), _provider_id(stated)
    for name in model_names:
        bare = without_route(name)
        attempts: list[tuple[str | None, str]] = [(seller, name), (seller, bare)] if seller else []
        if seller is None or seller in _PROTOCOLS:
            route, _, routed = name.partition("/")
            if routed and (routed_seller := _provider_id(route.lower())):
                attempts.append((routed_seller, routed))
            attempts += [(None, bare), ("openai", bare), ("aws", bare)]
        for provider_id, model_name in attempts:
            try:
                owner, model = snapshot.find_provider_model(model_name, None, provider_id, None)
            except LookupError:
                continue
            # A reseller that falls back on the maker's list does not offer the maker's service tiers.
            has_tier = service_tier and any(model is listed for listed in owner.models)
            return _ListedTariff(model, {"service_tier": service_tier} if service_tier and has_tier else None)
    return None


def _provider_id(stated: str) -> str | None:
    for prefix, provider_id in _PROVIDER_PREFIXES.items():
        if stated.startswith(prefix):
            return provider_id
    providers = get_snapshot().providers
    found = find_provider_by_id(providers, stated) or find_provider_by_id(providers, stated.partition(".")[0])
    return found.id if found else None


class _ListedTariff:
    def __init__(self, model: ModelInfo, context: dict[str, str] | None) -> None:
        self._model = model
        self._context = context
        self._varies = context is not None or not isinstance(model.prices, ModelPrice)
        self._latest: tuple[int, ModelPrice | None, Tiers] = (-1, None, [])

    def __call__(self, start: int, input_tokens: int) -> Rates | None:
        second = start // 1_000_000_000 if self._varies else 0
        latest_second, latest_price, tiers = self._latest
        if second != latest_second:
            price = self._model.get_prices(datetime.fromtimestamp(second, UTC), self._context)
            if price is not latest_price:
                tiers = _tiers(price)
            self._latest = second, price, tiers
        for above, rates in tiers:
            if input_tokens > above:
                return rates
        return None


def _tiers(price: ModelPrice) -> Tiers:
    stated = {name: value for name, value in vars(price).items() if value is not None}
    if stated and not stated.keys() & _TOKEN_PRICES:
        return []  # sold by the hour or the page, which tokens say nothing about
    values = [stated.get(name) for name in _TOKEN_PRICES]
    starts = {tier.start for value in values if isinstance(value, TieredPrices) for tier in value.tiers}
    return [(above, _rates(values, above)) for above in sorted(starts | {-1}, reverse=True)]


def _rates(values: list[Decimal | TieredPrices | None], above: int) -> Rates:
    def at(index: int, otherwise: float) -> float:
        value = values[index]
        if isinstance(value, TieredPrices):
            value = next((tier.price for tier in reversed(value.tiers) if tier.start <= above), value.base)
        return otherwise if value is None else float(value)

    read, written = at(0, 0.0), at(1, 0.0)
    cache_write = at(3, read)
    return Rates(
        read, written, at(2, read), cache_write, at(4, cache_write), at(5, written), at(6, 0.0) / 1000
    )
