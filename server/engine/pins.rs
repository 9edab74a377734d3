//! Versions that are kept readable for a while, so that workers can each read a share of one.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use tabledock::{
    Result, error,
    protocol::{Description, TableName, Ticket},
};

use super::{Caller, Engine, describe::description, read::Snapshot};
use crate::store::rows::Rows;

/// Since its last use.
const LIFE: Duration = Duration::from_secs(10 * 60);
const MAX_PINS: usize = 64;
const ROWS_PER_SHARE: u64 = 250_000;
const MAX_SHARES: u64 = 64;

/// The one that was used longest ago comes first.
#[derive(Default)]
pub struct Pins(Mutex<Vec<(Instant, Arc<Snapshot>)>>);

impl Pins {
    fn touch(&self, name: &TableName, version: u64) -> Option<Arc<Snapshot>> {
        let mut pins = self.0.lock();
        let at = pins
            .iter()
            .position(|(_, pin)| pin.table.name == *name && pin.state.version() == version)?;
        let (_, pin) = pins.remove(at);
        pins.push((Instant::now(), pin.clone()));
        Some(pin)
    }

    /// Also lets go of the oldest, while there are too many or they hold over `budget` bytes.
    pub fn expire(&self, budget: usize) {
        let mut pins = self.0.lock();
        let (mut bases, mut bytes, mut kept) = (HashSet::new(), 0, 0);
        for (used, pin) in pins.iter().rev().take(MAX_PINS) {
            // Versions between two apply steps share one copy.
            let contents = pin
                .state
                .contents
                .as_ref()
                .filter(|contents| bases.insert((pin.table.name.folded(), contents.applied)));
            bytes += contents.map_or(0, |contents| {
                contents.backlog_bytes() + contents.rows().map_or(0, Rows::copy_bytes)
            });
            if used.elapsed() > LIFE || (bytes > budget && kept > 0) {
                break;
            }
            kept += 1;
        }
        let stale = pins.len() - kept;
        let expired: Vec<_> = pins.drain(..stale).collect();
        drop(pins);
        drop(expired);
    }
}

impl Engine {
    /// Tickets that together read the table. A large table gets several, pinned to one version.
    pub fn shares(
        &self,
        caller: &Caller,
        name: &TableName,
    ) -> Result<(Description, SchemaRef, Vec<Ticket>)> {
        let (table, schema) = self.info(caller, name)?;
        let whole = Ticket::table(table.table.clone());
        if table.total_rows <= ROWS_PER_SHARE {
            return Ok((table, schema, vec![whole]));
        }
        let pin = Arc::new(self.snapshot(name)?);
        let table = description(&pin.state).ok_or_else(|| self.not_found(name))?;
        if self.pins.touch(name, table.version).is_none() {
            self.pins.0.lock().push((Instant::now(), pin.clone()));
        }
        let rows = table.total_rows.max(1);
        let each = rows.div_ceil(rows.div_ceil(ROWS_PER_SHARE).min(MAX_SHARES));
        let share = |offset| Ticket {
            version: Some(table.version),
            offset: Some(offset),
            limit: Some(each),
            ..whole.clone()
        };
        let tickets = (0..rows).step_by(each as usize).map(share).collect();
        Ok((table, pin.view.definition.schema.clone(), tickets))
    }

    /// A pinned version, or the present one.
    pub(super) fn snapshot_at(&self, name: &TableName, version: u64) -> Result<Arc<Snapshot>> {
        self.pins.touch(name, version).map(Ok).unwrap_or_else(|| match self.snapshot(name)? {
            present if present.state.version() == version => Ok(present.into()),
            present => Err(error!(OutOfRange, "{name}: version {version} is not kept, and the table is at version {}: ask GetFlightInfo again", present.state.version())),
        })
    }
}
