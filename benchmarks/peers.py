"""The peers, each installed in an environment of its own."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import check, progress
from tests.support.programs import TOOLS

_PROGRAMS = "Scripts" if os.name == "nt" else "bin"


@dataclass(frozen=True)
class Peer:
    name: str
    requirements: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return TOOLS / "peers" / self.name

    def program(self, name: str = "python") -> Path:
        """A program in the peer's environment, which is made on first use and when its contents change."""
        stamp, wanted = self.folder / "installed", f"{sys.version}\n{' '.join(self.requirements)}"
        if not stamp.exists() or stamp.read_text() != wanted:
            progress(f"Installing {' '.join(self.requirements)}")
            install(self.folder, *self.requirements)
            stamp.write_text(wanted)
        return self.folder / _PROGRAMS / name


def install(folder: Path, *requirements: object) -> None:
    """Into a new environment, on this Python."""
    _uv("venv", "--clear", "--python", sys.executable, folder)
    _uv("pip", "install", "--compile-bytecode", "--python", folder, *requirements)


def _uv(*arguments: object) -> None:
    program = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    check(program, "The peers are installed with uv. Run `pip install uv`, or pass --no-peers.")
    done = subprocess.run([str(program), "--quiet", *map(str, arguments)])
    check(done.returncode == 0, "uv could not install a peer; its message is above.")


TRACELOOP = Peer("traceloop", ("traceloop-sdk==0.62.4", "httpx"))
MLFLOW = Peer("mlflow", ("mlflow==3.19.*",))
