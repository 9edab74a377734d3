"""A column of each Arrow type, holding the values that storage tends to get wrong."""

from decimal import Decimal

import pyarrow as pa

NAN, INF = float("nan"), float("inf")
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAY = 86_400
# 0001-01-01 and 9999-12-31, in days since 1970.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def integers(bits):
    half = 2 ** (bits - 1)
    return [
        pa.array([-half, -half + 1, -10, -9, -1, 0, 9, 10, half - 1], f"int{bits}"),
        pa.array([0, 9, 10, half - 1, half, 2 * half - 2, 2 * half - 1], f"uint{bits}"),
    ]


def decimals(kind, precision, scale):
    most = 10**precision - 1
    digits = [-most, -most + 1, -1000, -999, -1, 0, 1, 999, 1000, most - 1, most]
    return pa.array([Decimal(f"{each}e{-scale}") for each in digits], kind(precision, scale))


def timestamps(unit, zone=None):
    tick = PER_SECOND[unit]
    first, last = max(FIRST_DAY * DAY * tick, LOWEST), min((LAST_DAY + 1) * DAY * tick - 1, HIGHEST)
    # Amsterdam's clocks show 02:30 at this moment, and again an hour later.
    twice = 1_792_888_200 * tick
    ticks = [first, -tick - 1, -1, 0, 1, twice, twice + 1, twice + 3600 * tick, last]
    return pa.array(ticks, pa.timestamp(unit, zone))


def times(kind, unit):
    tick = PER_SECOND[unit]
    return pa.array([0, 1, 9 * 3600 * tick, 10 * 3600 * tick, DAY * tick - 1], kind(unit))


def by_type(*arrays):
    return {str(array.type): array for array in arrays}


def with_null(array):
    return pa.concat_arrays([array[:1], pa.nulls(1, array.type), array[1:]])


TEXTS = [
    *[
        "",
        " ",
        " padded ",
        "a",
        "A",
        "a\0",
        "a\0b",
        "\t",
        "\n",
        "\r",
        "a\r\nb",
        ",",
        '"',
        '""',
        "'",
    ],
    *["NULL", "NA", "NaN", "true", "007", "7", "7.0", "10", "1e5", "-0", "1" * 30, "2026-01-01"],
    *["\\", "\\N", "\\x00", "=1+1", "'); DROP TABLE t; --", "\ufeffmark", "\u00e9", "e\u0301"],
    *["日本語", "\uffff", "🦀", "long " * 3000],
]
BYTES = [
    b"",
    b"\0",
    b"\0\0",
    b"\n",
    b'",',
    b"10",
    b"9",
    b"\\x00",
    b"\x80",
    b"\xff",
    bytes(range(256)),
]
DAYS = [FIRST_DAY, -354_286, -1, 0, 1, 19_782, LAST_DAY]

# Distinct, ascending and without NULL.
KEYS = by_type(
    pa.array([False, True]),
    *(array for bits in (8, 16, 32, 64) for array in integers(bits)),
    decimals(pa.decimal32, 9, 2),
    decimals(pa.decimal64, 18, 4),
    decimals(pa.decimal128, 10, 2),
    decimals(pa.decimal128, 20, 0),
    decimals(pa.decimal128, 38, 2),
    decimals(pa.decimal128, 38, 38),
    decimals(pa.decimal256, 76, 10),
    pa.array(sorted(TEXTS)),
    pa.array(sorted(BYTES)),
    pa.array([b"\0\0\0", b"\0\0\1", b"123", b"\xff\xff\xff"], pa.binary(3)),
    pa.array(DAYS, pa.date32()),
    pa.array([day * DAY * 1000 for day in DAYS], pa.date64()),
    *(times(pa.time32, unit) for unit in ("s", "ms")),
    *(times(pa.time64, unit) for unit in ("us", "ns")),
    *(timestamps(unit) for unit in PER_SECOND),
    timestamps("s", "UTC"),
    timestamps("us", "Europe/Amsterdam"),
    timestamps("ns", "+05:30"),
    *(pa.array([LOWEST, -10, -9, 0, 9, 10, HIGHEST], pa.duration(unit)) for unit in PER_SECOND),
)

SPECIAL = [NAN, INF, -INF, -0.0, 0.0, 1.0, 0.1]
FLOATS = by_type(
    pa.array([*SPECIAL, 65504.0, 2.0**-24], pa.float32()).cast(pa.float16()),
    pa.array([*SPECIAL, 3.4028234663852886e38, 2.0**-149, 16777216.0], pa.float32()),
    pa.array([*SPECIAL, 1.7976931348623157e308, 5e-324, 0.1 + 0.2, 2.0**53 + 2, 2.0**63, 1e23]),
)

# Every target takes these.
FLAT = {label: with_null(array) for label, array in (KEYS | FLOATS).items()} | by_type(
    pa.nulls(3),
    pa.array([bytes(16), None, b"\xff" * 16], pa.binary(16)).view(pa.uuid()),
    pa.array(['{"a": 1.0}', None, "null"]).view(pa.json_()),
)

POINT = pa.struct({"x": pa.float64(), "label": pa.string()})
NESTED = {
    "list": pa.array([[LOWEST, None, HIGHEST], None, [], [None]]),
    "list of floats": pa.array([SPECIAL, None, []]),
    "list of lists": pa.array([[["a", "", None], [], None], None, [[]]]),
    "list of seconds": pa.array([[0, None, -1], None], pa.list_(pa.timestamp("s", "Asia/Tokyo"))),
    "list of structs": pa.array([[{"x": -0.0, "label": ""}, None, {}], None, []], pa.list_(POINT)),
    "fixed list": pa.array([[1, None], None, [3, 4]], pa.list_(pa.int16(), 2)),
    "struct": pa.array([{"x": NAN, "label": "a"}, None, {}], POINT),
    "map": pa.array([[("b", 1), ("a", None)], None, []], pa.map_(pa.string(), pa.uint64())),
}

FAR_YEARS = {
    "date in year 0": pa.array([0, FIRST_DAY - 1], pa.date32()),
    "date in year 10000": pa.array([0, LAST_DAY + 1], pa.date32()),
    "extreme dates": pa.array([-(2**31), None, 2**31 - 1], pa.date32()),
    "timestamp in year 0": pa.array([0, FIRST_DAY * DAY * 1000 - 1], pa.timestamp("ms")),
    "timestamp in year 10000": pa.array([0, (LAST_DAY + 1) * DAY], pa.timestamp("s")),
    "extreme timestamps": pa.array([LOWEST, None, HIGHEST], pa.timestamp("us", "UTC")),
}

CHOICES = pa.array([0, 1, 0], pa.int8())
ONLY_IN_FILES = {
    "interval": pa.array([(1, -2, 3), None, (0, 0, HIGHEST)], pa.month_day_nano_interval()),
    "sparse union": pa.UnionArray.from_sparse(
        CHOICES, [pa.array([1, 2, None]), pa.array(["a", "b", "c"])]
    ),
    "dense union": pa.UnionArray.from_dense(
        CHOICES, pa.array([0, 0, 1], pa.int32()), [pa.array([1, None]), pa.array(["b"])]
    ),
    "empty struct": pa.array([{}, None, {}], pa.struct([])),
}

# Legal Arrow at the rim of what formats hold: a target may keep these or refuse them.
RARE = {
    "negative scale": decimals(pa.decimal128, 5, -3),
    "binary of no width": pa.array([b"", None, b""], pa.binary(0)),
    "extreme seconds": pa.array([LOWEST, None, HIGHEST], pa.timestamp("s")),
}

ALL = FLAT | NESTED | FAR_YEARS | ONLY_IN_FILES


def kept_by(target):
    """The columns that a target holds. It refuses the rest of `ALL`."""
    return {"file": ALL, "parquet": FLAT | NESTED | FAR_YEARS}.get(str(target), FLAT)
