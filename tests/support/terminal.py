"""The command line, called in this process. `programs.run_cli` starts a real one."""

import io
import json
import sys
from typing import NamedTuple
from unittest.mock import patch

from otel_agent.cli.main import main
from tests.support.programs import FAULT_NOTICE


class Printed(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, status=0):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with patch.multiple(sys, argv=["otel-agent", *map(str, arguments)], stdout=out, stderr=err):
        try:
            main()
        except SystemExit as end:
            code = end.code or 0
    printed = Printed(out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert FAULT_NOTICE not in printed.err
    assert code == status, printed
    return printed
