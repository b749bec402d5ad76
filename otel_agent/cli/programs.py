"""Running the user's program in the foreground."""

import os
import signal
import subprocess
from collections.abc import Sequence

from otel_agent.faults import UserError
from otel_agent.home import HOME_VARIABLE, find_home


def run_program(command: Sequence[str], home: str | None, **variables: str) -> int:
    """Returns its exit code, as a shell would give it."""
    try:
        program = subprocess.Popen(
            command, env={**os.environ, HOME_VARIABLE: str(find_home(home)), **variables}
        )
    except OSError as error:
        raise UserError(f"Cannot run {command[0]}: {error.strerror}. Try `-- python agent.py`.") from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the program too
    signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    code = program.wait()
    return code if code >= 0 else 128 - code
