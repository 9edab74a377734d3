// The JSON that the daemon sends and takes, and the few shapes that the page's modules share.

type Kind = "dataset" | "resultset";
type Role = "key" | "created" | "updated";
type Column = { name: string; type: string; role: Role | null };

type TableSummary = {
  table: string;
  kind: Kind;
  format: string;
  total_rows: number;
  bytes: number;
  saved: string;
};

type TableInfo = TableSummary & {
  columns: Column[];
  key: string[];
  created: string | null;
  updated: string | null;
  version: number;
  notes: string;
};

type Ticket = {
  table?: string;
  file?: string;
  variables?: Record<string, string>;
  sql?: string;
  collection?: string;
  columns?: string[];
  offset?: number;
  limit?: number;
  changes_since?: number;
  sample?: { method: "top" | "random"; rows: number; seed?: number };
};

/** `values` has a list for each column. */
type RowPage = { columns: Column[]; values: (string | null)[][]; more: boolean };

type Profile = { name: string; rows: number; nulls: number } & (
  | { shape: "histogram"; min: string; max: string; bins: number[] }
  | { shape: "categories"; distinct: number; common: [string, number][] }
);

type Counts = Record<
  "received" | "inserted" | "updated" | "unchanged" | "ignored" | "deleted",
  number
>;
type Outcome = Counts & {
  version: number;
  changed: boolean;
  total_rows: number;
  warnings: string[];
};
type Receipt = Outcome & { table: string; created: boolean };
type Commit = Outcome & { time: string; mode: string; origin: string };
type CommitPage = { commits: Commit[]; more: boolean };

type WrittenFile = { path: string; bytes: number; saved: string };

type ColumnPreview = {
  source: string;
  name: string;
  type: string;
  nulls: number;
  examples: string[];
  problem: string | null;
};
type Preview = { format: string; notes: string[]; rows: number; columns: ColumnPreview[] };

type SaveRequest = {
  dataset?: string;
  resultset?: string;
  mode: string;
  format?: string;
  key?: string[];
  created?: string;
  updated?: string;
  on_duplicate?: string;
  enforce_schema?: boolean;
  origin?: string;
  dry_run?: boolean;
  if_version?: number;
  idempotency_key?: string;
};

/** Where a grid gets its cells. */
interface RowSource {
  columns: Column[];
  total: number;
  /** `undefined` until it has loaded. */
  cell(row: number, column: number): string | null | undefined;
  /** Says which rows are in sight. */
  want?(first: number, last: number): void;
  /** A value that its page may have cut short. */
  whole?(row: number, column: number): Promise<string | null>;
}

type Child = Node | string | false | null | undefined;

/** Something on show that follows a table. */
type Panel = { element: HTMLElement; update?: (info: TableInfo) => void | Promise<void> };

/** Fills `main`. Its work ends when `signal` aborts. */
type View = (
  main: HTMLElement,
  query: URLSearchParams,
  signal: AbortSignal,
) => void | Promise<void>;
