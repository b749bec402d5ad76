"""OTLP/gRPC. Imported only when a port is given for it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from otel_agent.server.access import TOKEN_NEEDED
from otel_agent.server.addresses import authority, listen
from otel_agent.server.errors import Refusal
from otel_agent.server.protocol import MAX_BODY_BYTES
from otel_agent.server.service import Service
from otel_agent.server.settings import SHUTDOWN_SECONDS
from otel_agent.spans.otlp_decode import decode_protobuf

_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_STATUS_CODES = {status.value[0]: status for status in grpc.StatusCode}
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.so_reuseport", 0),
    # Calls that wait for a thread are held back by flow control, and a window that cannot grow keeps
    # each one small.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.max_concurrent_streams", 64),
]


@contextmanager
def grpc_intake(service: Service, address: str, port: int) -> Iterator[int]:
    """Serve for the length of the block, which is given the port, then finish the calls under way."""

    # On the wire this is the unary call. As a stream, its message is read only after the token is checked.
    def export(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            authorization = dict(context.invocation_metadata()).get("authorization", "")
            if not service.access.accepts_authorization(str(authorization)):
                raise Refusal(401, TOKEN_NEEDED)
            with service.intake.share() as share:
                body = next(messages, None)
                if body is None:
                    raise Refusal(400, "The call has no export request.")
                share.take(len(body))
                return service.intake.accept(body, decode_protobuf, share).SerializeToString()
        except Refusal as refusal:
            service.metrics.count_refusal(refusal.status)
            context.abort(_STATUS_CODES[refusal.rpc_code], str(refusal))

    # gRPC does not say why it cannot listen, so find that out first.
    listen(address, port, "--grpc-port").close()
    handler = grpc.method_handlers_generic_handler(
        _SERVICE, {"Export": grpc.stream_unary_rpc_method_handler(export)}
    )
    workers = ThreadPoolExecutor(8, thread_name_prefix="otel-agent-grpc")
    server = grpc.server(workers, [handler], options=_OPTIONS)
    port = server.add_insecure_port(authority(address, port))
    server.start()
    try:
        yield port
    finally:
        server.stop(SHUTDOWN_SECONDS).wait()
