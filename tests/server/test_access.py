import grpc
import httpx
import pytest
from google.rpc.status_pb2 import Status
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient

from otel_agent.server.access import Access
from otel_agent.server.app import create_app
from otel_agent.server.service import Service
from otel_agent.server.settings import Settings
from otel_agent.store.opening import open_store
from tests.server.sample import agent_run, grpc_export, new_name, protobuf
from tests.support.programs import run_cli
from tests.support.service import PROTOBUF, RunningService

TOKEN = "open" + "-sesame"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    arguments = ("--grpc-port", 0, "--allow-host", "Traces.Example")
    with RunningService(tmp_path_factory.mktemp("guarded"), *arguments, token=TOKEN) as running:
        yield running


@pytest.fixture
def stranger(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def make_app(home):
    """The application in this process, for settings that would listen beyond loopback."""
    store = open_store(home, ":memory:")

    def make(*, on_loopback=True, **options):
        settings = Settings(home, **options)
        service = Service(settings, store, Access(settings, on_loopback=on_loopback))
        return service, TestClient(create_app(service), base_url="http://localhost")

    yield make
    store.close()


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "localhost.", "127.0.0.1:80", "[::1]:4319"])
def test_this_machines_names_are_answered(service, host):
    assert service.http.get("/stats", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "[", ""]
)
def test_another_host_is_refused(service, host):
    response = service.http.get("/stats", headers={"Host": host})
    assert response.status_code == 403 and "--allow-host" in response.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(service, headers):
    name = new_name()
    responses = [
        service.http.get("/stats", headers=headers),
        service.http.options("/v1/traces", headers=headers | {"Access-Control-Request-Method": "POST"}),
        service.export(protobuf(agent_run(name)), headers=headers),
        service.http.post("/api/prune?until=0s", headers=headers),
    ]
    assert [response.status_code for response in responses] == [403] * 4
    assert not any("access-control-allow-origin" in response.headers for response in responses)
    assert service.stats(service=name)["spans"] == 0


def test_its_own_pages_and_links_to_it_work(service):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({"Origin": service.url}, link):
        response = service.http.get("/stats", headers=headers)
        assert (response.status_code, response.headers["x-content-type-options"]) == (200, "nosniff")


def test_an_allowed_name_is_answered_directly_and_through_a_proxy(guarded):
    assert guarded.http.get("/stats", headers={"Host": "traces.example:4319"}).status_code == 200
    assert guarded.http.get("/stats", headers={"Origin": "https://traces.example"}).status_code == 200
    assert guarded.http.get("/stats", headers={"Host": "evil.example"}).status_code == 403


def test_with_a_token_everything_but_healthz_asks_for_it(guarded, stranger):
    paths = guarded.get("/openapi.json")["paths"]
    calls = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
    for method, path in [*calls, ("get", "/"), ("get", "/openapi.json"), ("get", "/healthz/x")]:
        response = stranger.request(method, path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
    assert stranger.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer wrong", f"Bearer {TOKEN}x", TOKEN, "Basic !!", b"Bearer \xe9"]
)
def test_a_wrong_token_is_refused(stranger, header):
    response = stranger.post("/v1/traces", headers={"Authorization": header, "Content-Type": PROTOBUF})
    assert response.status_code == 401 and "OTEL_AGENT_TOKEN" in Status.FromString(response.content).message


def test_the_token_may_come_as_basics_password(stranger):
    assert stranger.get("/stats", auth=("anyone", TOKEN)).status_code == 200
    assert stranger.get("/stats", auth=(TOKEN, "")).status_code == 401


def test_grpc_asks_for_the_token(guarded):
    name = new_name()
    body = protobuf(agent_run(name))
    for metadata in ([], [("authorization", "Bearer wrong")]):
        with pytest.raises(grpc.RpcError) as refused:
            grpc_export(guarded, body, metadata=metadata)
        assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert guarded.stats(service=name)["spans"] == 0
    grpc_export(guarded, body, metadata=[("authorization", f"Bearer {TOKEN}")])
    assert guarded.stats(service=name)["spans"] == 3


def test_commands_get_in_by_the_folder_or_by_the_token(guarded):
    assert run_cli("stats", "--json", "--home", guarded.home).stdout.startswith("{")
    assert not any(TOKEN.encode() in path.read_bytes() for path in guarded.home.glob("service*"))
    refused = run_cli("stats", "--url", guarded.url, check=False)
    assert refused.returncode == 2 and "OTEL_AGENT_TOKEN" in refused.stderr
    assert run_cli("stats", "--json", "--url", guarded.url, env={"OTEL_AGENT_TOKEN": TOKEN}).stdout


def test_it_refuses_to_listen_beyond_loopback_without_a_token(home):
    refused = run_cli("serve", "--host", "0.0.0.0", "--port", 0, check=False)
    assert refused.returncode == 2 and "OTEL_AGENT_TOKEN" in refused.stderr and "--no-auth" in refused.stderr
    assert not home.exists()


def test_beyond_loopback_any_name_is_answered_only_with_a_token(make_app):
    headers = {"Host": "traces.internal", "Authorization": f"Bearer {TOKEN}"}
    _, with_token = make_app(on_loopback=False, token=TOKEN)
    _, without = make_app(on_loopback=False, no_auth=True)
    assert with_token.get("/stats", headers=headers).status_code == 200
    assert without.get("/stats", headers=headers).status_code == 403


def test_a_sign_in_page_can_trade_the_token_for_a_cookie(make_app):
    service, browser = make_app(token=TOKEN)

    async def sign_in_page(scope, receive, send):
        request, response = Request(scope, receive), HTMLResponse("Sign in", 401)
        if service.access.accepts_token((await request.body()).decode()):
            service.access.sign_in(request, response)
        await response(scope, receive, send)

    service.access.sign_in_page = sign_in_page
    page = {"Accept": "text/html"}
    assert browser.get("/stats", headers=page).text == "Sign in"
    assert "set-cookie" not in browser.post("/", content="wrong", headers=page).headers
    cookie = browser.post("/", content=TOKEN, headers=page).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert browser.get("/stats").status_code == 200
    assert browser.get("/stats", headers={"Origin": "http://localhost:1"}).status_code == 403

    _, after_a_new_token = make_app(token=TOKEN + "2")
    assert after_a_new_token.get("/stats", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401
