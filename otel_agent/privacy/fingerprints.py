"""Keyed fingerprints, which tell masked values apart without giving them away."""

import os
from functools import cached_property
from hashlib import blake2s
from pathlib import Path

from otel_agent.home import open_private, prepare_home
from otel_agent.privacy.marks import MARK_START

KEY_FILE = "masking.key"
_KEY_BYTES = 32
# For a folder that cannot keep a key. Drawn now, so that forked workers share it.
_PROCESS_KEY = os.urandom(_KEY_BYTES)


class Fingerprints:
    """Makes marks with the data folder's key, which is read or created when the first one is needed."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def mark(self, rule: str, value: bytes) -> str:
        return f"{MARK_START}{rule}:{blake2s(value, key=self._key, digest_size=6).hexdigest()}]"

    def number(self, value: bytes) -> int:
        """Of 31 bits, which every format and viewer keeps exact."""
        return int.from_bytes(blake2s(value, key=self._key, digest_size=4).digest()) >> 1

    @cached_property
    def _key(self) -> bytes:
        path = self._home / KEY_FILE
        try:
            if not path.exists() or path.stat().st_size < _KEY_BYTES:
                prepare_home(self._home)
                # Racing processes each append a key, and all then use the first.
                with open(path, "ab", opener=open_private) as key_file:
                    key_file.write(os.urandom(_KEY_BYTES))
            return path.read_bytes()[:_KEY_BYTES]
        except OSError:
            return _PROCESS_KEY
