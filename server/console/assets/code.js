// The code that writes to a table. Names are quoted for the language that they stand in.

import { token } from "./api.js";
import { h } from "./dom.js";

/** JSON's strings are Python's too. @param {unknown} value */
const python = (value) => JSON.stringify(value);

/** @param {string} word */
const shell = (word) =>
  /^[\w/.:+][\w/.:+-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** @param {string} flag @param {string} value */
const option = (flag, value) => `--${flag}${value.startsWith("-") ? "=" : " "}${shell(value)}`;

/** @param {import("./table.js").Context} context @returns {Panel} */
export function codePanel({ info }) {
  const isSecure = location.protocol === "https:";
  const server = `${isSecure ? "grpc+tls" : "grpc"}://${location.hostname}:${location.port || (isSecure ? 443 : 80)}`;
  const mode = info.kind === "dataset" ? "append" : info.key.length ? "upsert" : "replace";
  const needs = [
    token.get() && "a token in TABLEDOCK_TOKEN",
    isSecure && "the path of the daemon's certificate in TABLEDOCK_CA_CERT",
  ].filter(Boolean);
  return {
    element: h(
      "div",
      "stack wide",
      needs.length > 0 && h("p", "muted", `Both need ${needs.join(", and ")}.`),
      snippet(
        "Python",
        "With pyarrow alone. The save commits once all of its rows have arrived.",
        pythonCode(info, mode, server, isSecure),
      ),
      snippet(
        "Command line",
        "From CSV, JSON Lines, Parquet, Arrow or Excel.",
        shellCode(info, mode, server),
      ),
    ),
  };
}

/** @param {TableInfo} info @param {string} mode @param {string} server @param {boolean} isSecure */
function pythonCode({ table, kind }, mode, server, isSecure) {
  const hasToken = token.get() !== null;
  return [
    "import json",
    (hasToken || isSecure) && "import os",
    "from pyarrow import flight, parquet",
    "",
    'table = parquet.read_table("rows.parquet")',
    `request = {"${kind}": ${python(table)}, "mode": "${mode}", "rows": table.num_rows}`,
    "",
    isSecure && 'certificate = open(os.environ["TABLEDOCK_CA_CERT"], "rb").read()',
    `client = flight.connect(${python(server)}${isSecure ? ", tls_root_certs=certificate" : ""})`,
    hasToken && 'bearer = b"Bearer " + os.environ["TABLEDOCK_TOKEN"].encode()',
    hasToken && 'options = flight.FlightCallOptions(headers=[(b"authorization", bearer)])',
    "descriptor = flight.FlightDescriptor.for_command(json.dumps(request))",
    `writer, replies = client.do_put(descriptor, table.schema${hasToken ? ", options" : ""})`,
    "with writer:",
    "    writer.write_table(table)",
    "    writer.done_writing()",
    "    print(json.loads(replies.read().to_pybytes()))",
  ];
}

/** @param {TableInfo} info @param {string} mode @param {string} server */
function shellCode({ table, kind }, mode, server) {
  return [
    `export TABLEDOCK_SERVER=${shell(server)}`,
    `tabledock put rows.csv ${option(kind, table)} --mode ${mode}`,
  ];
}

/** @param {string} title @param {string} lead @param {(string | false)[]} lines */
function snippet(title, lead, lines) {
  const code = h(
    "pre",
    { tabindex: 0, "aria-label": title },
    lines.filter((line) => line !== false).join("\n"),
  );
  const copy = h("button", "", "Copy");
  copy.onclick = async () => {
    // Selected too, for where the browser withholds the clipboard.
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  };
  return h(
    "section",
    "stack",
    h("div", "actions", h("h2", "", title), h("span", "muted grow", lead), copy),
    code,
  );
}
