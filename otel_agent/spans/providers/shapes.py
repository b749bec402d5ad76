"""Looking into data of unknown shape. What is not of the expected type counts as absent."""

from typing import Any

import msgspec

Object = dict[str, Any]


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects_in(value: object) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def as_string(value: object) -> str:
    """Text as it is, None as nothing, and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def as_index(value: object) -> int:
    return value if isinstance(value, int) else 0


def first(data: Object, *keys: str) -> Any:
    """The first value present. An SDK's object has its unset fields as None."""
    for key in keys:
        if (value := data.get(key)) is not None:
            return value
    return None


def present(data: Object) -> Object:
    return {key: value for key, value in data.items() if value is not None}
