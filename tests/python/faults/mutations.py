"""Seeded ways to spoil a well-formed message."""

import json

# fmt: off
ODD_VALUES = [
    None, True, False, 0, 1, -1, 0.5, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 1e308,
    "", " ", "/", "a/", "a/b/c", "*", ".", "..", "\0", "\ud800", "é" * 600, "x" * 5000, "💥",
    "${", "${COPY}", "${nope}", '"', "'", "id", "ID", "_change", "rowid", "fuzz/keyed",
    "fuzz/plain", "replace", "delete", "sync", "csv", "sqlite", "int8", "null", "decimal(99,99)",
    "list<", "timestamp[ns, Nowhere]", "SELECT", "SELECT 1; SELECT 2", "DELETE FROM keyed",
    "--", [], [[]], [None], [""], ["id", "id"], ["nope"], ["tag"], {}, {"": ""}, {"id": "tag"},
]
# fmt: on
# Lengths, offsets and counts at which arithmetic goes wrong.
EDGES = [0, 1, -1, 7, 255, 2**15, 2**31 - 1, -(2**31), 2**32, 2**40, 2**63 - 1, -(2**63)]


def spoil_bytes(random, data):
    data = bytearray(data or b"\0")
    at = random.randrange(len(data))
    match random.randrange(7):
        case 0:
            del data[at:]
        case 1:
            data[at:at] = random.randbytes(random.choice([1, 8]))
        case 2 | 3:
            data[at] ^= 1 << random.randrange(8)
        case 4:
            data[at] = random.randrange(32)
        case _:
            width = random.choice([4, 8])
            at -= at % width
            data[at : at + width] = random.choice(EDGES).to_bytes(8, "little", signed=True)[:width]
    return bytes(data)


def spoil_value(random, value, relatives):
    """Changes, drops or adds one entry. An added one comes from one of `relatives`."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.05:
        return random.choice(ODD_VALUES)
    value = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    match random.randrange(6):
        case 0:
            del value[key]
        case 1 if isinstance(value, dict):
            value.update([random.choice(list(random.choice(relatives).items()))])
        case 1:
            value.append(value[key])
        case _:
            value[key] = spoil_value(random, value[key], relatives)
    return value


def spoil_json(random, value, relatives):
    for _ in range(random.choice([1, 1, 2])):
        value = spoil_value(random, value, relatives)
    text = json.dumps(value).encode()
    match random.randrange(20):
        case 0:
            return b'{"columns":' + b"[" * 50_000
        case 1 | 2:
            return spoil_bytes(random, text)
    return text
