"""Reading a protobuf request in which some text is not valid UTF-8.

Senders in Go and JavaScript can cut a prompt in the middle of a character. Proto3 then refuses the whole
request, every other span included. Proto2 has the same bytes and no such rule.
"""

from functools import cache

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2


def mended(body: bytes) -> bytes:
    """The request with its invalid bytes replaced. Raises DecodeError if more than its text is wrong."""
    request = _lenient_request().FromString(body)
    _mend(request)
    return request.SerializeToString()


@cache
def _lenient_request() -> type[Message]:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        file.syntax = "proto2"
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(
        pool.FindMessageTypeByName(trace_pb2.TracesData.DESCRIPTOR.full_name)
    )


def _mend(message: Message) -> None:
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for child in [value] if isinstance(value, Message) else value:
                _mend(child)
        elif field.type == field.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace"))
