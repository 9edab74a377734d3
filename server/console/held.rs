//! What the console keeps between two requests, under an id that nobody can guess, until it expires.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tabledock::{Error, Result, bail, error};
use tokio::task::{AbortHandle, spawn_blocking};

/// Each holds a file or a read open.
const MAX_HELD: usize = 64;

pub struct Held<T> {
    what: &'static str,
    lifetime: Duration,
    /// Each with the task that ends it.
    items: Arc<Mutex<HashMap<String, (T, AbortHandle)>>>,
}

impl<T: Send + 'static> Held<T> {
    pub fn new(what: &'static str, lifetime: Duration) -> Self {
        Self { what, lifetime, items: Arc::default() }
    }

    /// Returns its id.
    pub fn hold(&self, item: T) -> Result<String> {
        let mut items = self.items.lock();
        if items.len() >= MAX_HELD {
            bail!(Exhausted, "{MAX_HELD} {}s are waiting already: try again later", self.what);
        }
        let id = format!("{:032x}", rand::random::<u128>());
        let (all, key, lifetime) = (self.items.clone(), id.clone(), self.lifetime);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(lifetime).await;
            let expired = all.lock().remove(&key);
            // Letting go of it may close or remove files.
            spawn_blocking(move || drop(expired));
        });
        items.insert(id.clone(), (item, expiry.abort_handle()));
        Ok(id)
    }

    pub fn take(&self, id: &str) -> Result<T> {
        let (item, expiry) = self.items.lock().remove(id).ok_or_else(|| self.gone())?;
        expiry.abort();
        Ok(item)
    }

    pub fn get(&self, id: &str) -> Result<T>
    where
        T: Clone,
    {
        self.items.lock().get(id).map(|(item, _)| item.clone()).ok_or_else(|| self.gone())
    }

    fn gone(&self) -> Error {
        error!(NotFound, "this {} is over, or has expired: start it again", self.what)
    }
}
