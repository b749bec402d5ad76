"""What the built-in rules mask and leave, in each of the forms that a text arrives in."""

import json

import pytest

from otel_agent.privacy.marks import without_fingerprints

RANDOM = "q7Zx" + "9Lm2Vb8Rt4Kd1Wn6Hs3Jp5Yc0Fg" + "Ue7Aa"
KEY = "sk-" + "proj-" + RANDOM
JWT = ".".join(("eyJ" + "hbGciOiJIUzI1NiJ9", "eyJ" + "zdWIiOiIxMjMifQ", RANDOM))
PEM_START = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + RANDOM + "/+\n" + RANDOM
PEM = PEM_START + "\nAb==\n-----END RSA " + "PRIVATE KEY-----"

# Values that are known by their shape, wherever they stand.
VALUES = [
    ("api_key", KEY),
    ("api_key", "sk-" + "ant-api03-" + RANDOM),
    ("api_key", "sk_" + "live_" + RANDOM),
    ("api_key", "AI" + "za" + RANDOM[:35]),
    ("api_key", "gh" + "p_" + RANDOM),
    ("api_key", "xox" + "b-1234567890-" + RANDOM),
    ("api_key", "AK" + "IA" + "Q7ZX9LM2VB8RT4KD"),
    ("api_key", "hf" + "_" + RANDOM),
    ("jwt", JWT),
    ("private_key", PEM),
    ("email", "alice.w+tag@mail.example.co.uk"),
    ("email", "o'brien@example.com"),
    ("email", "josé@example.es"),
    ("email", "13812345678@qq.com"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "+886-912-345-678"),
    ("phone", "+8613812345678"),
    ("phone", "+1 (415) 555-2671"),
    ("phone", "13812345678"),
    ("phone", "138 1234 5678"),
    ("phone", "010-62345678"),
    ("phone", "0912-345-678"),
    ("phone", "0912345678"),
    ("phone", "(02) 2345-6789"),
    ("phone", "(415) 555-2671"),
    ("phone", "415.555.2671"),
    ("card", "4111 1111 1111 1111"),
    ("card", "5555555555554444"),
    ("card", "3782-822463-10005"),
    ("card", "6205500000000000004"),
    ("national_id", "11010519491231002X"),
    ("national_id", "A123456789"),
    ("national_id", "219-09-9999"),
]
SURROUNDINGS = ["{}", "see {}.", "這是{}請保密", "line\n{}\nline", "a\t{}, b", "\x1b[31m{}\x1b[0m", "'{}'"]

# Texts with the part that is to be masked between ⟦ and ⟧.
IN_CONTEXT = [
    ("secret", "password=⟦hunter2⟧&next=1"),
    ("secret", "login(user='bo', password='⟦hun ter2⟧', retries=2)"),
    ("secret", "{'db': {'Password': '⟦it\"s⟧'}, 'n': 1}"),
    ("secret", 'failed: {"clientSecret": "⟦a\\"b⟧", "n": 1'),
    ("secret", 'cut short: {"api_key": "⟦abcd⟧'),
    ("secret", "export AWS_SECRET_ACCESS_KEY=⟦wJal/K7+bPx⟧\nls"),
    ("secret", "PGPASSWORD=⟦p@ss,w0rd;x⟧ psql"),
    ("secret", "Server=db;Pwd=⟦s3cret⟧;Timeout=5"),
    ("secret", "db:\n  password: ⟦correct horse battery⟧\n  port: 5"),
    ("secret", "api_keys:\n  ⟦- one\n  - two⟧\nport: 5"),
    ("secret", 'password: str = "⟦hunter⟧"'),
    ("secret", 'os.environ["GITHUB_TOKEN"] = "⟦abc⟧"'),
    ("secret", "Config(api_key=⟦SecretStr('abc')⟧, n=1)"),
    ("secret", "Authorization: Bearer ⟦abcdefgh⟧\nAccept: */*"),
    ("secret", "Cookie: ⟦sid=abc; theme=dark⟧\nAccept: */*"),
    ("secret", "[(b'x-api-key', b'⟦abc123⟧')]"),
    ("secret", "{'name': 'DB_PASSWORD', 'value': '⟦abc⟧'}"),
    ("secret", "<password>⟦abc⟧</password>"),
    ("secret", "mysql --password ⟦swordfish⟧ db"),
    ("secret", "My password is ⟦hunter2⟧."),
    ("secret", "**API key:** ⟦abc123⟧"),
    ("secret", "我的密碼是⟦abc123⟧，請保密"),
    ("secret", "密码⟦abc123⟧请保密"),
    ("secret", "password2=⟦abc⟧"),
    ("secret", "密码：⟦abc123⟧请保密"),
    ("secret", "https://x.test/a?q=1&access_token=⟦abc⟧&b=2"),
    ("secret", "https://x.test/a?X-Amz-Signature=⟦0123456789abcdef⟧&b=2"),
    ("bearer", f"sent bearer ⟦{RANDOM}⟧ twice"),
    ("bearer", "sent Basic ⟦Ym86aHVudGVyMg==⟧ twice"),
    ("url_password", "postgres://bo:⟦p@ss⟧@db.example.com:5432/app"),
    ("url_password", "redis://:⟦a/b⟧@cache/0"),
    ("url_password", "curl -s -u bo:⟦hunter2⟧ x.test"),
    ("private_key", f"⟦{PEM_START}⟧…[cut]"),
    ("email", "/find?to=⟦bo%40example.com⟧&n=1"),
    ("phone", "phone: ⟦4155552671⟧, thanks"),
    ("phone", "call me at ⟦4155552671⟧"),
    ("card", "in 4000 ⟦4111 1111 1111 1111⟧"),
    ("card", "cvv=⟦123⟧"),
    ("national_id", "SSN ⟦219 09 9999⟧"),
    ("address", "Shipping address: ⟦12 Main St, Springfield⟧\nThanks"),
    ("address", "User(home_address='⟦12 Main St⟧')"),
    ("address", "地址：⟦臺北市信義路五段7號⟧，謝謝"),
    ("birth_date", "Date of birth: ⟦March 3, 1990⟧ (checked)"),
    ("birth_date", "User(dob=⟦datetime.date(1990, 3, 3)⟧)"),
    ("secret", "id,password\n1,⟦abc⟧\n2,\nnot, a, row"),
    ("address", 'name,address,n\r\nAnn,"⟦12 Main St, Salem⟧",3'),
    ("birth_date", "| dob | n |\n|---|---|\n| ⟦1990-03-03⟧ | 3 |"),
    ("health", "姓名\t診斷\n王\t⟦氣喘⟧"),
    ("health", "diagnosis=⟦type 2 diabetes⟧; ward=4"),
]

ORDINARY = [
    "max_tokens=100, input_tokens: 5, token_count=3, next_page_token=abc, eos_token='</s>'",
    "author: Ann, authority=high, secretary: Bo, bypass=1, compass: north, tokenizer=bpe",
    "a yoga session, session: morning, the secret of good bread, a token of thanks",
    "Reset your password: click the link. The password is required. Bearer authentication is used.",
    "password_policy=strict secret_name=db token_type=bearer has_password=true password=None",
    "41111111-1111-1111-8111-111111111111 550e8400-e29b-41d4-a716-138123456780",
    "1798900000 1798900000123 1798900000000000000 2027-01-02T17:42:02.967270+08:00 20270102174202",
    "order 13812345678, Order #4111111111111111, ORD-13812345678, 訂單編號：0912345678",
    "0.4111111111111111 3.13812345678 13812345678.5 +12345678.25 1,381,234,567",
    "4111111111111112 110105194912310021 A123456788 000-12-3456",
    "ip_address=10.0.0.1 IP address: 192.168.100.200 address: localhost:80 address=0x7ffe mac_address=a",
    "sk-learn-compatible-estimators task-1234567890abcdefgh disk_0123456789abcdefgh",
    "git@github.com:a/b.git logo@2x.png react@18.2.0\n@app.route('/')",
    "http://localhost:8080/@me https://example.com/a:b?key=name",
    'token = get_token()\napi_key=os.environ["KEY"]\nf(api_key=api_key)\ndef f(password: str): pass',
    'input("Password: ")\nprint("hi")\nif not password:\n    raise Missing\nif token == 5: pass',
    "api_key=${API_KEY} password=**** token=<your token> PWD=/srv/app auth.py:12: secrets.py:3:",
    "get(auth=auth, cookies=cookies)\nauth: AuthTypes | None = None",
    "password = url.password\ntoken = f(a, b)",
    "health: ok, pin=13, phone: iPhone 15, 今天臺北市的天氣很好，IP地址：10.0.0.1",
]

# Each takes a text to another that holds it, and has a way back.
FORMS = {
    "plain": (lambda text: text, lambda text: text),
    "json": (lambda text: json.dumps([text], ensure_ascii=False), lambda text: json.loads(text)[0]),
    "ascii json": (json.dumps, json.loads),
    "json thrice": (
        lambda text: json.dumps(json.dumps({"a": json.dumps(text)})),
        lambda text: json.loads(json.loads(json.loads(text))["a"]),
    ),
}


def assert_masks_to(masker, text, expected):
    for wrap, unwrap in FORMS.values():
        masked = masker.text(wrap(text))
        assert without_fingerprints(unwrap(masked)) == expected
        assert masker.text(masked) == masked


@pytest.mark.parametrize(("rule", "value"), VALUES, ids=range(len(VALUES)))
def test_a_value_is_masked_whatever_it_touches(masker, rule, value):
    for around in SURROUNDINGS:
        assert_masks_to(masker, around.format(value), around.format(f"[masked:{rule}]"))


@pytest.mark.parametrize(("rule", "value"), [case for case in VALUES if case[1].isascii()])
def test_a_value_is_masked_beside_escapes_in_text_that_is_not_json(masker, rule, value):
    for around in SURROUNDINGS:
        masked = masker.text("got " + json.dumps(around.format(value)))
        assert without_fingerprints(masked) == "got " + json.dumps(around.format(f"[masked:{rule}]"))


@pytest.mark.parametrize(("rule", "case"), IN_CONTEXT, ids=range(len(IN_CONTEXT)))
def test_a_value_is_masked_by_its_context(masker, rule, case):
    before, value, after = case.replace("⟧", "⟦").split("⟦")
    assert_masks_to(masker, before + value + after, f"{before}[masked:{rule}]{after}")


@pytest.mark.parametrize("text", ORDINARY, ids=range(len(ORDINARY)))
def test_ordinary_text_is_untouched(masker, text):
    assert_masks_to(masker, text, text)


def test_values_side_by_side_are_each_masked(masker):
    masked = masker.text("a@example.com,b@example.com 13812345678 13912345678/0912345678")
    assert without_fingerprints(masked) == (
        "[masked:email],[masked:email] [masked:phone] [masked:phone]/[masked:phone]"
    )


@pytest.mark.parametrize(
    "unit",
    [
        "a@b.co ",
        "password=(a ",
        "a,dob\n",
        "dob,",
        "|dob|1|\n",
        "mysql a ",
        "phone=(",
        '{"address":{"type":"object","properties":',
        "\\",
        "密码是",
    ],
)
def test_hostile_text_is_masked_without_stalling(masker, unit):
    """Work that grew with the square of this size would outlast the test's time limit."""
    masked = masker.text("a@b.co token=x1 " + unit * (150_000 // len(unit)))
    assert without_fingerprints(masked).startswith("[masked:email] token=[masked:secret] ")
