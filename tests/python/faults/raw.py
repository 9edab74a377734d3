"""gRPC calls made of plain bytes, since pyarrow won't send a malformed message."""

import grpc

FLIGHT = "/arrow.flight.protocol.FlightService/"
SUBSCRIBE = "/tabledock.v1.Events/Subscribe"


def varint(number):
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def field(number, data):
    """A protobuf field that holds bytes, text or a message."""
    return varint(number << 3 | 2) + varint(len(data)) + data


def command(request):
    return b"\x08\x02" + field(2, request)


def path(*names):
    return b"\x08\x01" + b"".join(field(3, name) for name in names)


def flight_data(descriptor=b"", header=b"", metadata=b"", body=b""):
    parts = {1: descriptor, 2: header, 3: metadata, 1000: body}
    return b"".join(field(number, data) for number, data in parts.items() if data)


def call(channel, method, messages, is_endless=False):
    """The name of the status that the call ends with, and its message."""
    replies = channel.stream_stream(method)(iter(messages), timeout=60)
    try:
        for _ in replies:
            if is_endless:
                replies.cancel()
                break
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""
