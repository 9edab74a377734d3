"""Saves rows and receives their event, with pyarrow alone.

pip install pyarrow && python save_and_watch.py
"""

import json
import os
from pathlib import Path

import pyarrow as pa
from pyarrow import flight

TABLE = "examples/python"

server = os.environ.get("TABLEDOCK_SERVER", "grpc://127.0.0.1:8815")
token, ca_cert = os.environ.get("TABLEDOCK_TOKEN"), os.environ.get("TABLEDOCK_CA_CERT")
client = flight.connect(server, tls_root_certs=Path(ca_cert).read_bytes() if ca_cert else None)
headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
options = flight.FlightCallOptions(headers=headers)

# The first message is a heartbeat. Once it has come, no later commit is missed.
subscription = {"tables": [TABLE], "types": ["resultset_saved"]}
replies = client.do_action(("subscribe", json.dumps(subscription).encode()), options)
events = (json.loads(reply.body.to_pybytes()) for reply in replies)
next(events)

# `rows` vouches for the stream: the daemon commits only if exactly that many arrive.
people = pa.table({"id": [1, 2, 3], "city": ["Lisbon", "Oslo", "Quito"]})
request = {"resultset": TABLE, "mode": "upsert", "key": ["id"], "rows": people.num_rows}
descriptor = flight.FlightDescriptor.for_command(json.dumps(request))
writer, receipts = client.do_put(descriptor, people.schema, options)
with writer:  # Closing raises if the save was refused.
    writer.write_table(people)
    writer.done_writing()
    receipt = receipts.read()
print("receipt", receipt.to_pybytes().decode())

print("event", json.dumps(next(event for event in events if event["type"] != "heartbeat")))
