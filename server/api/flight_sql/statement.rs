//! Statements. A prepared one's handle is the statement itself, so the daemon has none to keep,
//! expire or lose in a restart. A handle grants nothing: each use is checked like new SQL.

use arrow::datatypes::Schema;
use arrow_flight::FlightData;
use bytes::Bytes;
use prost::Message;
use tabledock::{
    ErrorKind, Result, bail, error,
    protocol::{Counts, DropTable, Execute, Format, Mode, SaveRequest, TableName, Ticket},
    wire::{Decoder, Piece, bytes_of},
};
use tonic::Streaming;

use super::{Call, refuse_transaction};
use crate::{
    api::{panics, put},
    engine::{Read, Reading, Session},
    rules::request::Save,
    sql::{Intent, Parameters, Shape},
};

/// A query's parameters travel in its handle, and clients take messages of 4 MiB.
pub const QUERY_BYTES: usize = 1 << 20;
/// An update's are held in memory until they have all arrived.
pub const UPDATE_BYTES: usize = 64 << 20;

#[derive(Clone, PartialEq, Message)]
pub struct Statement {
    #[prost(string, tag = "1")]
    sql: String,
    /// Of the tables that are named without one.
    #[prost(string, tag = "2")]
    collection: String,
    #[prost(message, repeated, tag = "3")]
    parameters: Vec<FlightData>,
}

impl Statement {
    pub fn new(sql: String, call: &Call, transaction: &Option<Bytes>) -> Result<Self> {
        refuse_transaction(transaction)?;
        Ok(Self { sql, collection: call.collection.clone(), parameters: Vec::new() })
    }

    pub fn of_handle(handle: &Bytes) -> Result<Self> {
        Self::decode(handle.clone())
            .map_err(|_| error!(Invalid, "this is no handle of a statement: prepare it again"))
    }

    pub fn handle(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    /// Takes a whole stream as its parameters, in place of any that it had.
    pub async fn bind(
        mut self,
        call: &Call,
        first: FlightData,
        mut messages: Streaming<FlightData>,
        most_bytes: usize,
    ) -> Result<Self> {
        self.parameters.clear();
        let (mut next, mut bytes) = (Some(FlightData { flight_descriptor: None, ..first }), 0);
        while let Some(message) = next {
            bytes += size_of::<FlightData>() + message.encoded_len();
            check_size(bytes, most_bytes)?;
            self.parameters.push(message);
            next = put::next_message(&call.engine, &mut messages).await?;
        }
        Ok(self)
    }

    /// `None` if no columns were bound, which is how clients run a statement that takes none.
    fn values(&self) -> Result<Option<Parameters>> {
        let (mut decoder, mut batches, mut bytes) = (Decoder::with_limit(UPDATE_BYTES), None, 0);
        for message in &self.parameters {
            match panics::decode(&mut decoder, message)? {
                Piece::Schema(schema) if schema.fields().is_empty() => break,
                Piece::Schema(_) => batches = Some(Vec::new()),
                Piece::Batch(batch) => {
                    bytes += bytes_of(&batch);
                    check_size(bytes, UPDATE_BYTES)?;
                    batches.get_or_insert_default().push(batch);
                }
                Piece::Nothing => {}
            }
        }
        Ok(batches.map(Parameters::new))
    }

    /// What it asks for, and the parameters that go with that.
    fn resolve(&self) -> Result<(Intent, Option<Parameters>)> {
        match (Intent::of(&self.sql, &self.collection)?, self.values()?) {
            (Intent::ReadAll(..) | Intent::DeleteAll(_) | Intent::Drop { .. }, Some(_)) => {
                bail!(Invalid, "SQL: the statement has no parameters, and some were given")
            }
            resolved => Ok(resolved),
        }
    }

    pub fn is_query(&self) -> Result<bool> {
        Ok(matches!(
            Intent::of(&self.sql, &self.collection)?,
            Intent::ReadAll(..) | Intent::Query(_)
        ))
    }

    pub fn shape(&self, Call { engine, caller, .. }: &Call) -> Result<Shape> {
        let columns = match Intent::of(&self.sql, &self.collection)? {
            Intent::Query(collection) | Intent::Write(collection) => {
                return engine.shape(caller, &collection, &self.sql);
            }
            Intent::ReadAll(table, _) => engine.info(caller, &table)?.1.as_ref().clone(),
            Intent::DeleteAll(_) | Intent::Drop { .. } => Schema::empty(),
        };
        Ok(Shape { columns, parameters: 0 })
    }

    pub fn read(&self, Call { engine, caller, .. }: &Call) -> Result<Reading> {
        match self.resolve()? {
            // Straight from the table, with no pass through SQLite.
            (Intent::ReadAll(table, limit), _) => {
                engine.read(caller, &Read::new(Ticket { limit, ..Ticket::table(table) })?)
            }
            (Intent::Query(collection), values) => {
                engine.query_with(caller, &collection, &self.sql, values)
            }
            _ => bail!(Invalid, "a ticket takes a SELECT: send this statement as an update"),
        }
    }

    /// Returns how many rows it wrote.
    pub fn write(&self, call: &Call) -> Result<u64> {
        let Call { engine, caller, .. } = call;
        let (collection, values) = match self.resolve()? {
            (Intent::Write(collection), values) => (collection, values),
            (Intent::DeleteAll(table), _) => match empty_files(call, &table)? {
                Some(deleted) => return Ok(deleted),
                None => (table.collection().to_owned(), None),
            },
            (Intent::Drop { table, if_exists }, _) => {
                let request = DropTable { table, origin: None, dry_run: None };
                return match engine.drop_table(caller, request) {
                    Err(error) if if_exists && error.kind == ErrorKind::NotFound => Ok(0),
                    dropped => dropped.map(|_| 0),
                };
            }
            _ => bail!(
                Invalid,
                "an update takes INSERT, UPDATE, DELETE or DROP TABLE: send a SELECT as a query"
            ),
        };
        let request =
            Execute { sql: self.sql.clone(), collection: Some(collection), ..Execute::default() };
        let Counts { inserted, updated, unchanged, deleted, .. } =
            engine.execute_with(caller, request, values)?.counts;
        // A row whose key is changed is both deleted and inserted.
        Ok(inserted.max(deleted) + updated + unchanged)
    }
}

fn check_size(bytes: usize, most_bytes: usize) -> Result<()> {
    if bytes > most_bytes {
        bail!(
            Exhausted,
            "the parameters are over the limit of {most_bytes} bytes: send many rows with executemany, and more with an ingest"
        );
    }
    Ok(())
}

/// SQL can't write a Parquet or CSV dataset, but deleting all its rows is a replace with none.
/// `None` for any other table.
fn empty_files(Call { engine, caller, .. }: &Call, name: &TableName) -> Result<Option<u64>> {
    let (table, schema) = engine.info(caller, name)?;
    if table.format == Format::Sqlite {
        return Ok(None);
    }
    let request = SaveRequest {
        rows: Some(0),
        allow_empty: Some(true),
        must_exist: Some(true),
        ..SaveRequest::dataset(name.clone(), Mode::Replace)
    };
    let mut session = Session::new(engine, caller, Save::new(request)?)?;
    session.begin(&schema)?;
    Ok(Some(session.end()?.map_or(0, |receipt| receipt.counts.deleted)))
}
