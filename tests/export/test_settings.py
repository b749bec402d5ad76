"""The standard OTLP variables, and endpoints given in code."""

import base64
import datetime
import ipaddress
import ssl

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from opentelemetry import context

from otel_agent.export.endpoint import find_endpoint
from otel_agent.export.exporter import AgentSpanExporter
from otel_agent.faults import UserError
from tests.support.exporting import Pipeline, journal_names
from tests.support.programs import eventually
from tests.support.receiver import Response


@pytest.fixture
def set_otlp(monkeypatch):
    def set_all(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", str(value))

    return set_all


def deliver(**options):
    with Pipeline(**options) as pipeline:
        pipeline.emit("step")
        assert pipeline.flush()


@pytest.mark.parametrize("ending", ["", "/", "/v1/traces", "/v1/traces/"])
def test_a_base_url_in_code_works_with_or_without_the_path(http_receiver, ending):
    deliver(otlp_endpoint=f"{http_receiver.url}/otlp{ending}")
    assert [request.path for request in http_receiver.requests] == ["/otlp/v1/traces"]


def test_the_traces_variables_win_and_that_endpoint_is_exact(http_receiver, set_otlp):
    set_otlp(ENDPOINT=f"{http_receiver.url}/general", TRACES_ENDPOINT=f"{http_receiver.url}/exact")
    set_otlp(HEADERS="team=general", TRACES_HEADERS="team=traces")
    deliver()
    assert [(request.path, request.headers["team"]) for request in http_receiver.requests] == [
        ("/exact", "traces")
    ]


def test_false_sends_nothing(receiver):
    deliver(otlp_endpoint=False)
    assert receiver.requests == []


def test_headers(receiver, set_otlp):
    set_otlp(HEADERS="Authorization=Bearer%20abc==, team = red,zone=env")
    deliver(headers={"Zone": "code"})
    headers = receiver.requests[0].headers
    assert (headers["authorization"], headers["team"], headers["zone"]) == ("Bearer abc==", "red", "code")


def test_credentials_in_a_url_are_sent_and_never_stored(home, http_receiver):
    deliver(otlp_endpoint=http_receiver.url.replace("//", "//ann:hunter%32@") + "?key=opensesame")
    (request,) = http_receiver.requests
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"ann:hunter2").decode()
    assert request.path == "/v1/traces?key=opensesame"
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"hunter" not in stored and b"opensesame" not in stored


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_compression(receiver, set_otlp, compression):
    set_otlp(COMPRESSION=compression)
    deliver()
    assert receiver.names == ["step"]
    assert receiver.protocol == "grpc" or receiver.requests[0].headers["content-encoding"] == compression


def test_json_protocol(http_receiver, set_otlp):
    set_otlp(PROTOCOL="http/json")
    deliver(otlp_endpoint=http_receiver.url)
    assert (http_receiver.names, http_receiver.requests[0].headers["content-type"]) == (
        ["step"],
        "application/json",
    )


def test_timeout(receiver, set_otlp):
    set_otlp(TIMEOUT=0.3)
    receiver.answer = lambda request: Response(503, delay=200)
    with Pipeline() as pipeline:
        pipeline.emit("step")
        eventually(lambda: len(receiver.requests) > 1, timeout=9)


def test_grpc_addresses(set_otlp):
    assert find_endpoint("http://localhost:4317").protocol == "grpc"
    assert find_endpoint("localhost:4317").url == "https://localhost:4317"
    set_otlp(INSECURE="true")
    assert find_endpoint("localhost:4317").url == "http://localhost:4317"


@pytest.mark.parametrize("url", ["localhost:4318", "ftp://localhost", "http://", "http://a:secret@b:port"])
def test_a_bad_endpoint_in_code_is_an_error(url):
    with pytest.raises(UserError, match="http://localhost:4318") as error:
        AgentSpanExporter(otlp_endpoint=url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("name", ["PROTOCOL", "COMPRESSION", "TIMEOUT", "HEADERS"])
def test_a_bad_variable_is_named_and_the_journal_goes_on(home, http_receiver, set_otlp, name, caplog):
    set_otlp(ENDPOINT=http_receiver.url, **{name: "nonsense"})
    with Pipeline() as pipeline:
        pipeline.emit("step")
        assert not pipeline.flush()
    assert f"OTEL_EXPORTER_OTLP_{name}" in caplog.text
    assert journal_names(home) == ["step"]


def test_instrumented_clients_are_told_not_to_trace_our_requests(http_receiver, monkeypatch):
    import urllib3

    seen, urlopen = [], urllib3.HTTPConnectionPool.urlopen

    def instrumented(*arguments, **options):
        seen.append(context.get_value("suppress_instrumentation"))
        return urlopen(*arguments, **options)

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", instrumented)
    deliver(otlp_endpoint=http_receiver.url)
    assert seen == [True]


class Tls:
    """A self-signed certificate for 127.0.0.1, which the receiver also demands of its clients."""

    def __init__(self, folder):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([address]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        self.certificate.write_bytes(certificate.public_bytes(pem))
        self.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )

    def server_context(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, self.key)
        tls.load_verify_locations(self.certificate)
        tls.verify_mode = ssl.CERT_REQUIRED
        return tls

    def grpc_credentials(self):
        certificate = self.certificate.read_bytes()
        return grpc.ssl_server_credentials([(self.key.read_bytes(), certificate)], certificate, True)


def test_mutual_tls(receiver_type, set_otlp, tmp_path):
    tls = Tls(tmp_path)
    with receiver_type(tls=tls) as receiver:
        set_otlp(ENDPOINT=receiver.url, PROTOCOL=receiver.protocol)
        set_otlp(CLIENT_CERTIFICATE=tls.certificate, CLIENT_KEY=tls.key)
        for untrusted in ("", tmp_path / "missing.pem"):
            set_otlp(CERTIFICATE=untrusted)
            with Pipeline() as pipeline:
                pipeline.emit("waiting")
                assert not pipeline.flush(500)
        assert receiver.requests == []

        set_otlp(CERTIFICATE=tls.certificate)
        deliver()
    assert sorted(receiver.names) == ["step", "waiting", "waiting"]
