"""What a model call cost: by the user's own prices, or else by the published ones of its day."""

from functools import cache, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Final

from otel_agent.faults import UserError
from otel_agent.spans.model_names import plain_name
from otel_agent.spans.rates import Tariff
from otel_agent.spans.step import Step

PRICES_FILE: Final = "prices.toml"
UNKNOWN_MODEL: Final = "unknown"


class Prices:
    """Safe to share between threads. `Prices()` has the published prices alone."""

    def __init__(self, own: dict[str, Tariff] | None = None, own_version: str = "") -> None:
        self._own = own or {}
        self._own_version = own_version
        self._own_tariff = lru_cache(maxsize=4096)(self._find_own_tariff)

    @property
    def version(self) -> str:
        """Changes when the user's prices or the published ones do."""
        return f"{_listed_version()}+{self._own_version}"

    def cost(self, step: Step) -> float | None:
        """In dollars. None if the call's usage or its model's price is unknown."""
        usage, billing = step.usage, step.billing
        if usage is None:
            return None
        rates = None
        if self._own and (tariff := self._own_tariff(step.model, step.response_model)):
            rates = tariff(step.start, usage.input_tokens)
        if rates is None:
            tier = billing.service_tier if billing else None
            if tariff := _listed_tariff(step.provider, step.model, step.response_model, tier):
                rates = tariff(step.start, usage.input_tokens)
        return rates.cost(usage, billing.hour_cache_write_tokens if billing else 0) if rates else None

    def model_name(self, step: Step) -> str:
        """The model that answered, under one name whatever its dated forms."""
        return plain_name(step.response_model or step.model or UNKNOWN_MODEL)

    def _find_own_tariff(self, model: str | None, response_model: str | None) -> Tariff | None:
        stated = [name for name in (response_model, model) if name]
        for name in stated + [plain_name(name) for name in stated]:
            if name.lower() in self._own:
                return self._own[name.lower()]
        return None


def load_prices(home: Path) -> Prices:
    """Cheap enough to call again to notice changes. Raises UserError if the user's file is not valid."""
    path = home / PRICES_FILE
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return Prices()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Make it a readable file.") from None
    from otel_agent.spans.own_prices import read_own_prices

    return Prices(read_own_prices(content, path), blake2b(content, digest_size=8).hexdigest())


def load_published_prices() -> None:
    """Otherwise the first call that is priced does it."""
    _listed_tariff(None, UNKNOWN_MODEL, None, None)


@lru_cache(maxsize=4096)
def _listed_tariff(
    provider: str | None, model: str | None, response_model: str | None, service_tier: str | None
) -> Tariff | None:
    if not (model or response_model):
        return None
    from otel_agent.spans.listed_prices import find_tariff

    return find_tariff(provider, [name for name in (response_model, model) if name], service_tier)


@cache
def _listed_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")
