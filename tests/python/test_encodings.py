"""Encodings are not types: every form of a column is taken, and reads back in the plain one."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import flight

from checks import UNFIT, assert_same, refused
from harness import FORMATS, read_receipt

# A view keeps up to 12 bytes inline, and the rest in a buffer.
TEXT = pa.array(["a", "a", None, "", "longer than twelve bytes", "longer than twelve bytes", "é"])
BINARY = TEXT.cast(pa.binary())
NUMBERS = pa.array([7, 7, None, None, -1, 0, 7])


def dictionary(indices, values, index_type="int8"):
    return pa.DictionaryArray.from_arrays(pa.array(indices, index_type), values)


def in_list(values):
    return pa.ListArray.from_arrays([0, 2, 2, None, 3, len(values)], values)


def in_struct(values):
    return pa.StructArray.from_arrays([values], ["inner"])


def in_map(values):
    keys = pa.array(map(str, range(len(values))), pa.string())
    return pa.MapArray.from_arrays([0, 3, len(values)], keys, values)


TEXT_FORMS = {
    "large text": TEXT.cast(pa.large_string()),
    "text view": TEXT.cast(pa.string_view()),
    "dictionary": TEXT.dictionary_encode(),
    "dictionary that holds NULL": TEXT.dictionary_encode(null_encoding="encode"),
    "dictionary of large text": TEXT.cast(pa.large_string()).dictionary_encode(),
    "dictionary with repeats": dictionary(
        [0, 5, None, 1, 2, 2, 3], ["a", "", TEXT[4].as_py(), "é", "unused", "a"], "uint64"
    ),
    "run-end text": pc.run_end_encode(TEXT, run_end_type=pa.int16()),
}

# Each is the form that is sent, and the one that is read.
FLAT = {label: (form, TEXT) for label, form in TEXT_FORMS.items()} | {
    "large binary": (BINARY.cast(pa.large_binary()), BINARY),
    "binary view": (BINARY.cast(pa.binary_view()), BINARY),
    "dictionary of numbers": (NUMBERS.dictionary_encode(), NUMBERS),
    "empty dictionary": (dictionary([None], pa.array([], pa.string())), TEXT[2:3]),
    "run-end numbers": (pc.run_end_encode(NUMBERS, run_end_type=pa.int64()), NUMBERS),
    "sliced run-end": (pc.run_end_encode(NUMBERS)[1:5], NUMBERS[1:5]),
}

LISTS = [["a", None], None, [], ["longer than twelve bytes"]]
NESTED = {
    "large list": (pa.array(LISTS, pa.large_list(pa.large_string())), pa.array(LISTS)),
    "large list view": (pa.array(LISTS, pa.large_list_view(pa.string_view())), pa.array(LISTS)),
    "overlapping list view": (
        pa.ListViewArray.from_arrays([1, 0, 0], [2, 3, 0], pa.array([1, 2, 3])),
        pa.array([[2, 3], [1, 2, 3], []]),
    ),
    "dictionary of lists": (dictionary([3, 0], pa.array(LISTS)), pa.array(LISTS).take([3, 0])),
} | {
    f"{label} {wrap.__name__}": (wrap(TEXT_FORMS[label]), wrap(TEXT))
    for label in ("text view", "dictionary", "run-end text")
    for wrap in (in_list, in_struct, in_map)
}


def test_flat_encodings_read_back_plain(daemon, name, target):
    for index, (label, (sent, plain)) in enumerate(FLAT.items()):
        daemon.put(pa.table({label: sent}), **target.replace(f"{name}-{index}"))
        assert_same(daemon.get(**target.ticket(f"{name}-{index}")), pa.table({label: plain}))


@pytest.mark.parametrize("label", NESTED)
def test_nested_encodings_read_back_plain(daemon, name, label):
    sent, plain = (pa.table({"v": array}) for array in NESTED[label])
    daemon.put(sent, file=name)
    assert_same(daemon.get(file=name), plain)
    daemon.put(sent, dataset=name)
    assert daemon.put(plain, dataset=name, mode="append")["warnings"] == []
    assert_same(daemon.get(table=name), pa.concat_tables([plain, plain]))


@pytest.mark.parametrize("format", FORMATS)
def test_all_forms_of_text_match_one_column(daemon, name, format):
    forms = [*TEXT_FORMS.values(), TEXT]
    for form in forms:
        receipt = daemon.put(pa.table({"v": form}), dataset=name, mode="append", format=format)
        assert receipt["warnings"] == []
    assert_same(daemon.get(table=name), pa.table({"v": pa.concat_arrays([TEXT] * len(forms))}))


def test_all_forms_of_a_key_find_the_same_rows(daemon, name):
    request = {"resultset": name, "mode": "upsert", "key": ["code"]}
    daemon.put(pa.table({"code": TEXT[3:5]}), **request)
    for label, form in TEXT_FORMS.items():
        receipt = daemon.put(pa.table({"code": form[3:5]}), **request)
        assert (receipt["unchanged"], receipt["changed"]) == (2, False), label


@pytest.mark.parametrize("label", ["dictionary that holds NULL", "run-end text"])
def test_an_encoding_does_not_hide_a_null_key(daemon, name, label):
    table = pa.table({"code": TEXT_FORMS[label][1:4]})
    with refused("INVALID_ARGUMENT", "code"):
        daemon.put(table, resultset=name, mode="upsert", key=["code"])


def test_a_dictionary_is_not_a_way_round_the_types_of_a_format(daemon, name):
    with refused(UNFIT, "tags"):
        daemon.put(pa.table({"tags": NESTED["dictionary of lists"][0]}), dataset=name, format="csv")


def test_a_dictionary_may_be_replaced_within_a_stream(daemon, name, target):
    chunks = [dictionary([0], ["a"]), dictionary([0], ["b"]), dictionary([1, 0], ["c", "a"])]
    daemon.put(pa.table({"v": pa.chunked_array(chunks)}), **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), pa.table({"v": ["a", "b", "a", "c"]}))


def test_a_nested_dictionary_may_be_replaced_too(daemon, name):
    chunks = [in_struct(dictionary([0], [word])) for word in "ab"]
    daemon.put(pa.table({"v": pa.chunked_array(chunks)}), file=name)
    assert_same(daemon.get(file=name), pa.table({"v": in_struct(pa.array(["a", "b"]))}))


def test_a_dictionary_may_grow_by_deltas(daemon, name):
    batches = [pa.record_batch({"v": dictionary([n], list("abc")[: n + 1])}) for n in range(3)]
    deltas = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    options = flight.FlightCallOptions(timeout=60, write_options=deltas)
    writer, replies = daemon.open({"dataset": name, "rows": 3}, batches[0].schema, options)
    with writer:
        for batch in batches:
            writer.write_batch(batch)
        assert writer.stats.num_dictionary_deltas == 2
        writer.done_writing()
        assert read_receipt(replies)["received"] == 3
    assert_same(daemon.get(table=name), pa.table({"v": ["a", "b", "c"]}))


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_compressed_messages_are_taken(daemon, name, target, codec):
    text = pa.concat_arrays([TEXT] * 500)
    plain = pa.table({"id": range(len(text)), "text": text, "coded": text})
    sent = plain.set_column(2, "coded", text.dictionary_encode())
    compressed = pa.ipc.IpcWriteOptions(compression=codec)
    options = flight.FlightCallOptions(timeout=60, write_options=compressed)
    daemon.send(target.replace(name) | {"rows": len(text)}, sent, options)
    assert_same(daemon.get(**target.ticket(name)), plain)
