"""Made-up values in real shapes. They are built at run time, so that no scanner takes them for real."""

import base64
import json
import random
import string

ALNUM = string.ascii_letters + string.digits
UPPER = string.ascii_uppercase + "234567"
HEX = "0123456789abcdef"
URLSAFE = ALNUM + "-_"


def noise(length, alphabet=ALNUM, seed=""):
    return "".join(random.Random(f"{length}{alphabet}{seed}").choices(alphabet, k=length))


def b64(text):
    return base64.b64encode(text.encode()).decode()


def card(body):
    """Append the Luhn digit."""
    digits = [int(c) for c in reversed(body) if c.isdigit()]
    total = sum(d if i % 2 else sum(divmod(2 * d, 10)) for i, d in enumerate(digits))
    return body + str(-total % 10)


def china_id(body):
    return body + "10X98765432"[sum(int(c) * 2 ** (17 - i) for i, c in enumerate(body)) % 11]


def taiwan_id(body):
    letter = "ABCDEFGHJKLMNPQRSTUVXYWZIO".index(body[0]) + 10
    total = letter // 10 + letter % 10 * 9 + sum(int(c) * (8 - i) for i, c in enumerate(body[1:]))
    return body + str(-total % 10)


def jwt(subject):
    parts = [json.dumps({"alg": "HS256", "typ": "JWT"}), json.dumps({"sub": subject, "exp": 1798900000})]
    return ".".join([*(b64(part).rstrip("=") for part in parts), noise(43, URLSAFE, subject)])


def pem(kind, newline="\n"):
    """A private key whose body is labelled."""
    body = newline.join(noise(64, ALNUM + "+/", f"{kind}{line}") for line in range(4))
    return f"-----BEGIN {kind}-----{newline}«{body}»{newline}-----END {kind}-----"


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


OPENAI = "sk-" + "proj-" + noise(120, URLSAFE)
OPENAI_OLD = "sk-" + noise(48)
ANTHROPIC = "sk-" + "ant-api03-" + noise(93, URLSAFE) + "AA"
DEEPSEEK = "sk-" + noise(32, HEX)
GOOGLE = "AI" + "za" + noise(35, URLSAFE)
AWS_ID = "AK" + "IA" + noise(16, UPPER)
AWS_SECRET = noise(40, ALNUM + "/+")
GITHUB = "gh" + "p_" + noise(36)
HUGGING_FACE = "hf" + "_" + noise(34, string.ascii_letters)
SLACK = "xo" + "xb-" + "2048113355-4096224466-" + noise(24)
STRIPE = "sk" + "_live_" + noise(24)
OPAQUE = noise(40)
HEX32 = noise(32, HEX, "key")
JWT = jwt("u-1001")
VISA = card("453201511283036")
MASTERCARD = card("5425 2334 3010 990")
AMEX = card("3742 454554 0012")
UNIONPAY = card("622202100112345678")
CHINA_ID = china_id("11010519880312004")
TAIWAN_ID = taiwan_id("F13104509")
