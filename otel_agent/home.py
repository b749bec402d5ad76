"""The data folder: where it is, and how it is made."""

import os
from contextlib import suppress
from pathlib import Path

HOME_VARIABLE = "OTEL_AGENT_HOME"
DEFAULT_HOME = ".otel-agent"

_BINARY: int = getattr(os, "O_BINARY", 0)  # Windows only


def find_home(home: str | os.PathLike[str] | None = None) -> Path:
    """The data folder's absolute path, so that a later `chdir` does not move it. Creates nothing."""
    return Path(home or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME).expanduser().absolute()


def prepare_home(home: Path) -> Path:
    """Create the data folder, private to the user and ignored by git. Raises OSError if it cannot."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), open(home / ".gitignore", "x", encoding="utf-8") as ignore_file:
        ignore_file.write("*\n")
    return home


def open_private(path: str | Path, flags: int) -> int:
    """`os.open` for a file that only its owner may read. Also an `opener` for `open`."""
    return os.open(path, flags | _BINARY, 0o600)
