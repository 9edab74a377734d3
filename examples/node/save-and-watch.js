// Saves rows and receives their event, with grpc-js and apache-arrow alone.
//
//     npm install && node save-and-watch.js

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { Message, tableFromArrays, tableToIPC } from "apache-arrow";

const TABLE = "examples/node";

const protos = ["flight.proto", "../../proto/tabledock/v1/events.proto"];
const paths = protos.map((path) => fileURLToPath(new URL(path, import.meta.url)));
const api = grpc.loadPackageDefinition(loadSync(paths, { longs: Number, defaults: true }));

const { TABLEDOCK_SERVER, TABLEDOCK_TOKEN, TABLEDOCK_CA_CERT } = process.env;
const server = new URL(TABLEDOCK_SERVER ?? "grpc://127.0.0.1:8815");
const credentials =
  server.protocol === "grpc+tls:"
    ? grpc.credentials.createSsl(TABLEDOCK_CA_CERT ? readFileSync(TABLEDOCK_CA_CERT) : null)
    : grpc.credentials.createInsecure();
const headers = new grpc.Metadata();
if (TABLEDOCK_TOKEN) headers.set("authorization", `Bearer ${TABLEDOCK_TOKEN}`);

/**
 * Cuts a table's IPC stream into Flight messages. In the stream, each is a marker and a length
 * of 4 bytes each, a header and a body. A length of 0 ends it.
 * @param {import("apache-arrow").Table} table
 */
function* flightData(table) {
  let rest = Buffer.from(tableToIPC(table, "stream"));
  for (let length; (length = rest.readInt32LE(4)) > 0; ) {
    const dataHeader = rest.subarray(8, 8 + length);
    const end = 8 + length + Message.decode(dataHeader).bodyLength;
    yield { dataHeader, dataBody: rest.subarray(8 + length, end) };
    rest = rest.subarray(end);
  }
}

// The first message is a heartbeat. Once it has come, no later commit is missed.
const subscription = new api.tabledock.v1.Events(server.host, credentials).subscribe(
  { tables: [TABLE], types: ["resultset_saved"] },
  headers,
);
const events = subscription[Symbol.asyncIterator]();
await events.next();

// `rows` vouches for the stream: the daemon commits only if exactly that many arrive.
const people = tableFromArrays({ id: [1n, 2n, 3n], city: ["Lisbon", "Oslo", "Quito"] });
const request = { resultset: TABLE, mode: "upsert", key: ["id"], rows: people.numRows };
const put = new api.arrow.flight.protocol.FlightService(server.host, credentials).doPut(headers);
put.write({ flightDescriptor: { type: 2, cmd: Buffer.from(JSON.stringify(request)) } });
for (const message of flightData(people)) put.write(message);
put.end();
for await (const reply of put) console.log("receipt", reply.appMetadata.toString());

for await (const event of events) {
  if (event.type === "heartbeat") continue;
  console.log("event", JSON.stringify(event));
  break;
}
subscription.cancel();
