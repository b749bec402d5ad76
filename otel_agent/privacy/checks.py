"""Checksums and other tests that tell a real number or key from something of the same shape."""

import binascii
import re

_NOT_DIGITS = bytes(byte for byte in range(256) if not chr(byte).isdecimal())
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_CHINA_WEIGHTS = (7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2)
_TAIWAN_LETTERS = b"ABCDEFGHJKLMNPQRSTUVXYWZIO"  # in the order of their codes, 10 to 35
_TAIWAN_WEIGHTS = (1, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1)
_ZERO = ord("0")


def digits_of(value: bytes) -> bytes:
    return value.translate(None, _NOT_DIGITS)


def passes_luhn(value: bytes) -> bool:
    digits = digits_of(value)
    return (sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED)) - _ZERO * len(digits)) % 10 == 0


def is_iban(value: bytes) -> bool:
    account = value.replace(b" ", b"").decode()
    return int("".join(str(int(sign, 36)) for sign in account[4:] + account[:4])) % 97 == 1


def is_china_id(value: bytes) -> bool:
    return b"10X98765432"[_weighted(value[:17], _CHINA_WEIGHTS) % 11] == value.upper()[17]


def is_taiwan_id(value: bytes) -> bool:
    code = 10 + _TAIWAN_LETTERS.index(value.upper()[0])
    return _weighted(b"%d%b" % (code, value[1:]), _TAIWAN_WEIGHTS) % 10 == 0


def is_us_id(value: bytes) -> bool:
    """A social security or taxpayer number. They have no checksum, only ranges that are never issued."""
    area, group, serial = value.split(b"-")
    if area.startswith(b"9") and group < b"50":
        return False
    return area not in (b"000", b"666") and group != b"00" and serial != b"0000"


def is_dialable(value: bytes) -> bool:
    """False for a signed decimal, or a date on an added line of a diff."""
    return not re.fullmatch(rb"\+\d+\.\d+(?: .*)?|\+\d{4}-\d\d-\d\d(?: .*)?", value)


def is_mailbox(value: bytes) -> bool:
    """False for git's login and for file names such as `logo@2x.png`."""
    files = (b".png", b".jpg", b".jpeg", b".gif", b".svg", b".webp", b".js", b".css", b".service")
    return not value.startswith(b"git@") and not value.endswith(files)


def looks_random(value: bytes) -> bool:
    """False for words, such as `sk-learn-compatible-estimators` or `Bearer authentication`."""
    if re.search(rb"[A-Za-z]\d+[A-Za-z]|\d{3}|[a-z][A-Z]|[A-Za-z]{20}", value):
        return True
    return b"-" not in value and bool(digits_of(value))


def mixes_letters_and_digits(value: bytes) -> bool:
    return re.search(rb"[A-Za-z]\d+[A-Za-z]", value) is not None


def is_basic_login(value: bytes) -> bool:
    try:
        return re.fullmatch(rb"[ -~]*:[^\0-\x1f]*", binascii.a2b_base64(value + b"==")[:200]) is not None
    except binascii.Error:
        return False


def _weighted(digits: bytes, weights: tuple[int, ...]) -> int:
    return sum((digit - _ZERO) * weight for digit, weight in zip(digits, weights, strict=True))
