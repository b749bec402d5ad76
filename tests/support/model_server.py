"""A scripted model on loopback, for real SDKs and frameworks to call.

    script = [Reply(tool_calls=[ToolCall("get_weather", {"city": "Taipei"})]), "Take an umbrella."]
    with ModelServer(script) as server:
        server.openai().chat.completions.create(model="gpt-4o-mini", messages=[...])
        assert server.usage().input_tokens == ...

It speaks OpenAI (Chat Completions, Responses, embeddings), Anthropic Messages and Gemini, plain and
streamed. Give `server.env` to a program that builds its own client.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support import model_wire

API_KEY = "scripted"

_APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/embeddings": "embeddings",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    ":batchEmbedContents": "gemini_embeddings",
}


@dataclass(frozen=True)
class Tokens:
    """The true usage: input includes cache reads and writes, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)  # a string is sent as it is, valid JSON or not
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    reasoning: str = ""
    usage: Tokens | None = None  # None: worked out from the sizes of the request and the reply
    finish: str | None = None  # stop, tool_calls, length or content_filter
    model: str | None = None  # None: the one asked for
    status: int = 200  # any other is an HTTP error, with `text` as its message
    headers: dict = field(default_factory=dict)
    delay: float = 0  # seconds before the response starts
    chunk_delay: float = 0  # seconds between a stream's events
    fail_after: int | None = None  # a stream sends the provider's error event after this many events


@dataclass
class Request:
    number: int  # from 1
    api: str  # chat, responses, embeddings, anthropic, gemini or gemini_embeddings
    model: str
    stream: bool
    body: dict
    headers: dict
    reply: Reply | None = None

    @property
    def usage(self):
        """What the call truly used, even if the client did not ask to be told. None if it was refused."""
        return self.reply.usage if self.reply and self.reply.status == 200 else None

    @property
    def messages(self):
        """The history, in the provider's own shape."""
        history = self.body.get("messages") or self.body.get("contents") or self.body.get("input") or []
        return [{"role": "user", "content": history}] if isinstance(history, str) else history

    @property
    def tools(self):
        """The tools offered: each name, with the JSON schema of its parameters."""
        offered = {}
        for tool in self.body.get("tools") or []:
            for declared in tool.get("functionDeclarations") or [tool.get("function", tool)]:
                schemas = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
                if "name" in declared:
                    offered[declared["name"]] = next(
                        (declared[key] for key in schemas if key in declared), {}
                    )
        return offered

    @property
    def tool_results(self):
        """The results of the tool calls so far, oldest first."""
        results = []
        for message in self.messages:
            if not isinstance(message, dict):
                continue
            if message.get("role") == "tool":
                results.append(message["content"])
            elif message.get("type") == "function_call_output":
                results.append(message["output"])
            elif isinstance(parts := message.get("parts") or message.get("content"), list):
                results += [part.get("content") for part in parts if part.get("type") == "tool_result"]
                results += [
                    part["functionResponse"]["response"] for part in parts if "functionResponse" in part
                ]
        return results


def call_a_tool_then_answer(request):
    """The default script: call the first tool offered, if none has answered yet; then reply in words."""
    if request.tools and not request.tool_results:
        name, schema = next(iter(request.tools.items()))
        samples = {"integer": 1, "number": 1.5, "boolean": True, "array": [], "object": {}}
        arguments = {
            parameter: described.get("enum", [samples.get(str(described.get("type")).lower(), "Taipei")])[0]
            for parameter, described in (schema or {}).get("properties", {}).items()
        }
        return Reply(tool_calls=[ToolCall(name, arguments)])
    return "It will rain, so take an umbrella."


class ModelServer:
    """`script` is a list of replies, given in order, or a function from a `Request` to a reply.

    A reply is a `Reply` or its text. A request past the end of a list gets HTTP 400.
    """

    def __init__(self, script=call_a_tool_then_answer, port=0):
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._connections = set()
        self._port = port
        self.play(script)

    def play(self, script):
        """Start again with another script and an empty log."""
        self._script = script
        self.requests = []

    def usage(self):
        """The true total of every call so far."""
        used = [astuple(request.usage) for request in self.requests if request.usage]
        return Tokens(*map(sum, zip(*used, strict=True)))

    def __enter__(self):
        self._stopping.clear()
        self._http = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 128
        self._http.server_bind()
        self._http.server_activate()
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = self.url + "/v1"
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._http.shutdown()
        self._http.server_close()
        # A client's kept-alive connection would otherwise still be answered.
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_BASE": self.openai_url,
            "OPENAI_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": API_KEY,
        }

    def openai(self, asynchronous=False):
        import openai

        client = openai.AsyncOpenAI if asynchronous else openai.OpenAI
        return client(base_url=self.openai_url, api_key=API_KEY, max_retries=0)

    def anthropic(self, asynchronous=False):
        import anthropic

        client = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return client(base_url=self.url, api_key=API_KEY, max_retries=0)

    def gemini(self):
        """Its `.aio` is the asynchronous client."""
        from google import genai

        return genai.Client(api_key=API_KEY, vertexai=False, http_options={"base_url": self.url})

    def _answer(self, api, path, body, headers):
        named_in_path = re.search(r"/models/([^:]+):", path)
        model = named_in_path[1] if named_in_path else body.get("model", "")
        stream = bool(body.get("stream")) or ":stream" in path
        with self._lock:
            request = Request(len(self.requests) + 1, api, model, stream, body, headers)
            self.requests.append(request)
        if callable(self._script):
            reply = self._script(request)
        elif request.number <= len(self._script):
            reply = self._script[request.number - 1]
        else:
            reply = Reply(f"The script has no reply for request {request.number}.", status=400)
        request.reply = _filled_in(Reply(reply) if isinstance(reply, str) else reply, request)
        return request


def _filled_in(reply, request):
    calls = [
        replace(call, id=call.id or f"call_{request.number}_{index}")
        for index, call in enumerate(reply.tool_calls)
    ]
    written = len(reply.text) + sum(len(call.name) + len(str(call.arguments)) for call in calls)
    usage = reply.usage or Tokens(len(json.dumps(request.messages)) // 4 + 1, written // 4 + 1)
    if request.api.endswith("embeddings"):
        usage = Tokens(usage.input_tokens)
    elif request.api == "gemini":
        usage = replace(usage, cache_write_tokens=0)  # Gemini has no such count
    finish = reply.finish or ("tool_calls" if calls else "stop")
    return replace(reply, tool_calls=calls, usage=usage, finish=finish, model=reply.model or request.model)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        connections = self.server.model._connections
        connections.add(self.connection)
        with suppress(ConnectionError):  # a client may leave a stream early
            super().handle()
        connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        path = urlsplit(self.path).path
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self._send_json(404, model_wire.error("chat", 404, f"Nothing is served at {path}."), {})
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = model._answer(api, path, json.loads(sent), headers)
        reply = request.reply
        if model._stopping.wait(reply.delay):
            self.close_connection = True
        elif reply.status != 200:
            self._send_json(reply.status, model_wire.error(api, reply.status, reply.text), reply.headers)
        elif request.stream:
            self._send_events(request, reply)
        else:
            self._send_json(200, model_wire.PLAIN[api](request, reply), reply.headers)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_json(self, status, body, headers):
        data = json.dumps(body).encode()
        self._start(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def _send_events(self, request, reply):
        events = list(model_wire.STREAMED[request.api](request, reply))
        if reply.fail_after is not None:
            events[reply.fail_after :] = [model_wire.error(request.api, 500, "The stream broke.")]
        self._start(
            200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **reply.headers}
        )
        for event in events:
            data = model_wire.server_sent(event)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            if reply.chunk_delay and self.server.model._stopping.wait(reply.chunk_delay):
                break
        self.wfile.write(b"0\r\n\r\n")
