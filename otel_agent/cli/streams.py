"""Standard streams that can print any text, whatever their encoding."""

import codecs
import io
import os
import sys

_HANDLER = "otel_agent.terminal"
# As wide as what they stand for, so that columns stay in line.
_PLAIN = dict(zip("├└│─━┄╸↻×✗✓●…→·", "|`|-=.=@xx+*~>-", strict=True))


def prepare_streams() -> None:
    codecs.register_error(_HANDLER, _stand_in)
    if sys.stdout is None:  # it was closed, as by `>&-`
        sys.stdout = io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end]
    return "".join(_PLAIN.get(sign) or ascii(sign)[1:-1] for sign in text), error.end
