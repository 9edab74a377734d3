"""Just enough of protobuf's wire format to make gRPC calls without generated code."""

import io

from harness import encode

FLIGHT = "/arrow.flight.protocol.FlightService/"
EVENTS = "/tabledock.v1.Events/Subscribe"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    """A field of text, bytes or a message."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def action(name, /, **body):
    return field(1, name.encode()) + field(2, encode(body))


def sql_command(kind, content=b""):
    """A Flight SQL message, packed in an `Any`."""
    url = f"type.googleapis.com/arrow.flight.protocol.sql.{kind}"
    return field(1, url.encode()) + field(2, content)


def fields(message):
    """Integer and length-prefixed fields, by number."""
    stream, found = io.BytesIO(message), {}

    def read_varint():
        (byte,) = stream.read(1)
        return byte if byte < 128 else byte & 127 | read_varint() << 7

    while stream.tell() < len(message):
        tag, value = read_varint(), read_varint()
        found[tag >> 3] = stream.read(value) if tag & 7 == 2 else value
    return found
