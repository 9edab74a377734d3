// Numbers, times, names and addresses, as people read them. Cell values never pass through here.

const LOCALE = "en";
const RELATIVE = new Intl.RelativeTimeFormat(LOCALE);

/** @param {number} value */
export const number = (value) => value.toLocaleString(LOCALE);

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export const compact = (value) => value.toLocaleString(LOCALE, { notation: "compact" });

/** Rounding never makes some into none or all. @param {number} part @param {number} whole */
export function share(part, whole) {
  const percent = (100 * part) / (whole || 1);
  if (percent > 0 && percent < 1) return "<1%";
  return percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = (bytes / 1024 ** power).toLocaleString(LOCALE, { maximumFractionDigits: 1 });
  return `${amount} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string | number} time */
export const moment = (time) =>
  new Date(time).toLocaleString(LOCALE, {
    dateStyle: "medium",
    timeStyle: "medium",
    hour12: false,
  });

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return RELATIVE.format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  return hours < 48
    ? RELATIVE.format(-hours, "hour")
    : RELATIVE.format(-Math.floor(hours / 24), "day");
}

/** @param {string} format */
export const formatName = (format) =>
  ({ parquet: "Parquet", sqlite: "SQLite", jsonl: "JSON Lines", arrow: "Arrow", xlsx: "Excel" })[
    format
  ] ?? format.toUpperCase();

/** @param {string} type */
export const isNumeric = (type) => /^(u?int\d|float|decimal|duration)/.test(type);

/** Names that differ only in ASCII case are one name. @param {string} name */
export const folded = (name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** @param {string} table */
export function nameParts(table) {
  const [collection, name] = table.split("/");
  return { collection, name };
}

/** @param {string} path @param {Record<string, string>} query */
export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

/** @param {string} table */
export function tableAddress(table) {
  const parts = table.split("/");
  // A browser resolves these in a path, however they are encoded.
  if (parts.some((part) => part === "." || part === "..")) return address("/tables", { table });
  return `/tables/${parts.map(encodeURIComponent).join("/")}`;
}

/** The inverse of {@link tableAddress}. @param {URL | Location} url */
export function tableAt({ pathname, search }) {
  if (pathname === "/tables") return new URLSearchParams(search).get("table");
  const parts = pathname.match(/^\/tables\/(.+)$/);
  return (
    parts &&
    new URLSearchParams(`name=${parts[1].replace(/[+&]/g, encodeURIComponent)}`).get("name")
  );
}
