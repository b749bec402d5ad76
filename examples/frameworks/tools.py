"""The tools that each example offers its agent."""

# Files live here, so that a model cannot read yours.
FILES = {"notes.txt": "Buy an umbrella."}


def get_weather(city: str) -> str:
    """Get today's weather for a city.

    Args:
        city: The city's name.
    """
    return f"Showers in {city}."


def read_file(path: str) -> str:
    """Read a text file.

    Args:
        path: The file's path.
    """
    if path not in FILES:
        raise FileNotFoundError(f"No such file: {path}")
    return FILES[path]
