"""Run labelled cases through a masker in each way that the tracer would."""

import json
import re
from typing import NamedTuple

LABEL = re.compile("«(.*?)»", re.DOTALL)
# A secret has leaked if this many of its characters are left in a row.
PIECE = 6


class Score(NamedTuple):
    sensitive: int
    missed: list[str]
    ordinary: int
    false_alarms: list[str]


def masked_forms(masker, text):
    """As free text, as a captured string and, where it is JSON, as a captured structure."""
    yield masker.text(text)
    yield json.loads(masker.json(json.dumps(text, ensure_ascii=False)))
    try:
        json.loads(text)
    except ValueError:
        return
    yield masker.json(text)


def leaks(case, masked):
    around = LABEL.sub("\0", case)
    for secret in LABEL.findall(case):
        pieces = {secret[at : at + PIECE] for at in range(max(1, len(secret) - PIECE + 1))}
        if any(piece in masked and piece not in around for piece in pieces):
            return True
    return False


def is_wrong(masker, case):
    text = LABEL.sub(r"\1", case)
    if text == case:
        return any(masked != text for masked in masked_forms(masker, text))
    return any(leaks(case, masked) for masked in masked_forms(masker, text))


def score(masker, cases):
    sensitive = [case for case in cases if LABEL.search(case)]
    ordinary = [case for case in cases if not LABEL.search(case)]
    missed, false_alarms = ([c for c in group if is_wrong(masker, c)] for group in (sensitive, ordinary))
    return Score(len(sensitive), missed, len(ordinary), false_alarms)
