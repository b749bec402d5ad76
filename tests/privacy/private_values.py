"""Made-up private values, and how to look for what is left of them."""

from tests.privacy.labelled import made_up

KEY = made_up.OPENAI_OLD
PASSWORD = "Vq7-wintergreen-Zx"
EMAIL = "quillon.varga@northwind.com"
PHONE = "13872640951"
CARD = made_up.VISA
NATIONAL_ID = made_up.CHINA_ID
# No rule can find this, so only turning capture off keeps it out.
PROSE = "zebras quarrel over marzipan"
TEXT = f"{PROSE} {KEY} password={PASSWORD} to {EMAIL} 電話{PHONE}，{CARD} and {NATIONAL_ID} end"

# Long enough not to turn up by chance among ids and times.
_PIECE = 10


def left_in(text, values=(KEY, PASSWORD, EMAIL, PHONE, CARD, NATIONAL_ID)):
    """For each value of which a piece is in the text, the first such piece with its surroundings."""
    left = []
    for value in values:
        places = (text.find(value[at : at + _PIECE]) for at in range(len(value) - _PIECE + 1))
        if (place := next((place for place in places if place >= 0), None)) is not None:
            left.append(text[max(0, place - 100) : place + 40])
    return left
