//! Lets tests read like scripts. Requests are JSON, and rows are text both ways: the columns
//! `"id int64; name string"` hold the rows `"1,a; 2,NULL"`.

use std::{
    collections::BTreeSet,
    fmt::Debug,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray},
    compute::{cast, concat_batches},
    datatypes::{DataType, Int64Type},
};
use arrow_flight::{Action, flight_service_client::FlightServiceClient};
use futures::stream;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tabledock::{
    Client, Error, ErrorKind, Result, Subscription,
    protocol::{ColumnType, Description, Event, Receipt, type_name},
};
use tonic::transport::{Channel, Endpoint};

use crate::daemon::Daemon;

pub const FORMATS: [&str; 3] = ["parquet", "csv", "sqlite"];
/// A `--memory` that holds every test's tables, and one that holds none.
pub const MEMORIES: [&str; 2] = ["1GiB", "1KiB"];

pub const INVALID: &[ErrorKind] = &[ErrorKind::Invalid];
pub const MISMATCH: &[ErrorKind] = &[ErrorKind::Mismatch];
/// For faults that may be seen as the request's or as the table's.
pub const UNFIT: &[ErrorKind] = &[ErrorKind::Invalid, ErrorKind::Mismatch];
/// For a name that refers to nothing.
pub const UNKNOWN: &[ErrorKind] = &[ErrorKind::Invalid, ErrorKind::Mismatch, ErrorKind::NotFound];
pub const NOT_FOUND: &[ErrorKind] = &[ErrorKind::NotFound];
pub const EXISTS: &[ErrorKind] = &[ErrorKind::AlreadyExists];
pub const CONFLICT: &[ErrorKind] = &[ErrorKind::Conflict];
pub const OUT_OF_RANGE: &[ErrorKind] = &[ErrorKind::OutOfRange];

pub fn rows(columns: &str, literal: &str) -> RecordBatch {
    let cells: Vec<Vec<&str>> =
        literal.split_terminator("; ").map(|row| row.split(',').collect()).collect();
    let columns = columns.split("; ").enumerate().map(|(index, column)| {
        let (name, spelling) = column.split_once(' ').unwrap();
        let data_type = spelling.parse::<ColumnType>().unwrap().0;
        let values: StringArray =
            cells.iter().map(|row| Some(row[index]).filter(|cell| *cell != "NULL")).collect();
        (name, tabledock::text::parse(&values, &data_type).unwrap(), true)
    });
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// The one column `id`.
pub fn numbered(range: Range<i64>) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(range));
    RecordBatch::try_from_iter([("id", ids)]).unwrap()
}

pub fn ids(batch: &RecordBatch) -> Vec<i64> {
    let ids = cast(batch.column_by_name("id").unwrap(), &DataType::Int64).unwrap();
    ids.as_primitive::<Int64Type>().values().to_vec()
}

/// Each row's values as text.
pub fn cells(batch: &RecordBatch) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let values = tabledock::text::to_strings(column.as_ref()).unwrap();
        for (row, value) in rows.iter_mut().zip(values.iter()) {
            row.push(value.unwrap_or("NULL").to_owned());
        }
    }
    rows
}

pub fn literal(cells: &[Vec<String>]) -> String {
    cells.iter().map(|row| row.join(",")).collect::<Vec<_>>().join("; ")
}

pub fn text(batch: &RecordBatch) -> String {
    literal(&cells(batch))
}

pub fn columns(batch: &RecordBatch) -> String {
    let fields = batch.schema_ref().fields().iter();
    let spelled = fields.map(|f| format!("{} {}", f.name(), type_name(f.data_type())));
    spelled.collect::<Vec<_>>().join("; ")
}

/// The counts that aren't zero, and whether the data changed: `inserted 1, ignored 2, changed`.
pub fn outcome(receipt: &Receipt) -> String {
    let counts = receipt.counts;
    let named = [
        ("inserted", counts.inserted),
        ("updated", counts.updated),
        ("unchanged", counts.unchanged),
        ("ignored", counts.ignored),
        ("deleted", counts.deleted),
    ];
    let parts = named.iter().filter(|(_, n)| *n > 0).map(|(name, n)| format!("{name} {n}"));
    parts.chain(receipt.changed.then(|| "changed".to_owned())).collect::<Vec<_>>().join(", ")
}

pub fn typed<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// `base` with the keys of `more`.
pub fn with(base: &Value, more: Value) -> Value {
    let mut merged = base.clone();
    merged.as_object_mut().unwrap().extend(typed::<serde_json::Map<String, Value>>(more));
    merged
}

/// A save to the resultset `name`, whose key is `id`.
pub fn keyed(name: &str, mode: &str) -> Value {
    json!({"resultset": name, "mode": mode, "key": ["id"]})
}

pub fn append(name: &str, format: &str) -> Value {
    json!({"dataset": name, "mode": "append", "format": format})
}

/// A name and a save that adds rows, for a dataset of each format and for a resultset.
pub fn each_kind() -> Vec<(&'static str, Value)> {
    let datasets = FORMATS.map(|format| (format, append(format, format)));
    datasets.into_iter().chain([("keyed", keyed("keyed", "upsert"))]).collect()
}

/// Checks that `result` is an error of one of `kinds`, whose message holds each of `words`.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, kinds: &[ErrorKind], words: &str) {
    let named = |error: &Error| words.split_whitespace().all(|word| error.message.contains(word));
    assert!(
        result.as_ref().is_err_and(|error| kinds.contains(&error.kind) && named(error)),
        "expected {kinds:?} naming {words:?}, but got {result:?}"
    );
}

#[track_caller]
pub fn warns(receipt: &Receipt, word: &str) {
    assert!(receipt.warnings.iter().any(|w| w.contains(word)), "no {word:?} in {receipt:?}");
}

/// Turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future).await.expect("it never happened")
}

pub async fn eventually(condition: impl AsyncFn() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

/// Checks the next events, each spelled `type table version`.
pub async fn hears(subscription: &mut Subscription, expected: &[&str]) -> Vec<Event> {
    let mut events = Vec::new();
    for expected in expected {
        let event = soon(subscription.next()).await.unwrap();
        assert_eq!(format!("{} {} {}", event.r#type, event.table, event.version), *expected);
        events.push(event);
    }
    events
}

pub fn files_under(folder: &Path) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { [path].into() }).collect()
}

/// A daemon and a client of it.
pub struct Dock {
    pub daemon: Daemon,
    pub client: Client,
}

impl Dock {
    pub async fn start() -> Self {
        Self::with_flags(&[]).await
    }

    pub async fn with_flags(flags: &[&str]) -> Self {
        let daemon = Daemon::with_flags(flags);
        Self { client: daemon.client().await, daemon }
    }

    /// `kill -9`, then a new start on the same folder.
    pub async fn restart(&mut self) {
        self.daemon.restart();
        self.client = self.daemon.client().await;
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::from_shared(self.daemon.url.replace("grpc://", "http://")).unwrap()
    }

    /// A stock Flight client, with gRPC's default limits.
    pub fn flight(&self) -> FlightServiceClient<Channel> {
        FlightServiceClient::new(self.endpoint().connect_lazy())
    }

    pub async fn try_save(&self, request: Value, batches: &[RecordBatch]) -> Result<Receipt> {
        let stream = stream::iter(batches.iter().cloned().map(Ok::<_, Error>));
        soon(self.client.save(&typed(request), batches[0].schema(), stream)).await
    }

    pub async fn save(&self, request: Value, batch: RecordBatch) -> Receipt {
        let result = self.try_save(request.clone(), &[batch]).await;
        result.unwrap_or_else(|error| panic!("{request}: {error:?}"))
    }

    pub async fn try_read(&self, ticket: Value) -> Result<RecordBatch> {
        let rows = soon(self.client.read(&typed(ticket))).await?;
        let schema = rows.schema();
        Ok(concat_batches(&schema, &soon(rows.collect()).await?).unwrap())
    }

    pub async fn read(&self, ticket: Value) -> RecordBatch {
        self.try_read(ticket.clone()).await.unwrap_or_else(|error| panic!("{ticket}: {error:?}"))
    }

    pub async fn table(&self, name: &str) -> RecordBatch {
        self.read(json!({"table": name})).await
    }

    pub async fn text(&self, name: &str) -> String {
        text(&self.table(name).await)
    }

    pub async fn describe(&self, name: &str) -> Description {
        soon(self.client.describe(&name.parse().unwrap())).await.unwrap()
    }

    /// Sends the body as it is, so that the daemon is the one to judge it.
    pub async fn try_act(&self, name: &str, body: Value) -> Result<Value> {
        let mut flight = self.flight();
        let replies = soon(flight.do_action(Action::new(name, body.to_string()))).await?;
        let reply = soon(replies.into_inner().message()).await?.unwrap();
        Ok(serde_json::from_slice(&reply.body).unwrap())
    }

    /// Runs an action that commits.
    pub async fn act(&self, name: &str, body: Value) -> Receipt {
        let result = self.try_act(name, body.clone()).await;
        typed(result.unwrap_or_else(|error| panic!("{name} {body}: {error:?}")))
    }

    pub async fn watch(&self, request: Value) -> Subscription {
        soon(self.client.subscribe(typed(request))).await.unwrap()
    }

    /// Runs `attempt`, and checks that it changed no table, made no file and sent no event.
    pub async fn harmless<T>(&self, attempt: impl Future<Output = T>) -> T {
        let mut events = self.watch(json!({})).await;
        let before = self.contents().await;
        let result = attempt.await;
        assert_eq!(self.contents().await, before);
        // An event of the attempt would arrive before this commit's.
        self.save(append("marks/mark", "csv"), numbered(0..1)).await;
        assert_eq!(soon(events.next()).await.unwrap().table, "marks/mark");
        result
    }

    /// [`Self::harmless`], and it [`fails`].
    pub async fn refuses<T: Debug>(
        &self,
        attempt: impl Future<Output = Result<T>>,
        kinds: &[ErrorKind],
        words: &str,
    ) {
        fails(self.harmless(attempt).await, kinds, words);
    }

    pub async fn refuses_save(
        &self,
        request: Value,
        batch: RecordBatch,
        kinds: &[ErrorKind],
        words: &str,
    ) {
        self.refuses(self.try_save(request, &[batch]), kinds, words).await;
    }

    async fn contents(&self) -> (Vec<String>, BTreeSet<PathBuf>) {
        let mut tables = Vec::new();
        for Description { table, version, key, .. } in self.client.list(None).await.unwrap() {
            tables.push(format!("{table} {version} {key:?}"));
            if !table.is_in("samples") && !table.is_in("marks") {
                let batch = self.table(&table.to_string()).await;
                tables.extend([columns(&batch), text(&batch)]);
            }
        }
        (tables, files_under(&self.daemon.data_dir().join("files")))
    }
}
