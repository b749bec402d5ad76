"""Users' own prices, from `prices.toml` in the data folder."""

import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated

import msgspec

from otel_agent.faults import UserError
from otel_agent.spans.rates import Rates, Tariff

_EXAMPLE = 'Write each model as ["model-name"], in quotes, then input = 0.5 and output = 1.5 on lines below.'
_NANOSECONDS_A_DAY = 86_400 * 10**9

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    since: date | None = None


def read_own_prices(content: bytes, path: Path) -> dict[str, Tariff]:
    """Tariffs by lower-case model name. Raises UserError, naming `path`, if the content is not valid."""
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}. {_EXAMPLE}") from None
    tariffs = {}
    for model, table in tables.items():
        try:
            entries = msgspec.convert(table if isinstance(table, list) else [table], list[_Entry])
        except msgspec.ValidationError as error:
            cause = str(error).replace(" - at `$[0]`", "").replace("$[0].", "")
            raise UserError(f"{path} has a bad price for {model!r}: {cause}. {_EXAMPLE}") from None
        tariffs[model.lower()] = _tariff(entries)
    return tariffs


def _tariff(entries: list[_Entry]) -> Tariff:
    epoch = date(1970, 1, 1)
    periods = [
        (((entry.since or epoch) - epoch).days * _NANOSECONDS_A_DAY, _rates(entry)) for entry in entries
    ]
    periods.sort(key=lambda period: period[0], reverse=True)

    def rates_at(start: int, input_tokens: int) -> Rates | None:
        for since, rates in periods:
            if start >= since:
                return rates
        return None

    return rates_at


def _rates(entry: _Entry) -> Rates:
    cache_read = entry.input if entry.cache_read is None else entry.cache_read
    cache_write = entry.input if entry.cache_write is None else entry.cache_write
    return Rates(entry.input, entry.output, cache_read, cache_write, cache_write, entry.output)
