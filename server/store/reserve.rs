//! Disk space that is held back, so that reads and `drop` still work when the disk is full.
//!
//! Even reading a SQLite file makes two small ones beside it. When they don't fit, the reserve is
//! given up, and saves are refused until it can be taken again.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use tabledock::{Error, ErrorKind, Result, bail};

use super::janitor;

const RESERVE_BYTES: usize = 2 << 20;
/// With less room than this, the disk counts as full.
const PROBE_BYTES: usize = 256 << 10;

/// The reserve, and a folder for probes.
static PATHS: OnceLock<Mutex<(PathBuf, PathBuf)>> = OnceLock::new();
static CLEARINGS: AtomicUsize = AtomicUsize::new(0);
static HELD: AtomicBool = AtomicBool::new(false);

/// A daemon that starts on a full disk goes without, until a save tries again.
pub fn set_up(path: PathBuf, temporary: PathBuf) {
    HELD.store(fs::metadata(&path).is_ok_and(|found| found.len() == RESERVE_BYTES as u64), Relaxed);
    PATHS.get_or_init(|| (path, temporary).into());
    if !release_if_full() {
        let _ = require();
    }
}

/// Fails while there is no room for the reserve.
pub fn require() -> Result<()> {
    let Some(paths) = PATHS.get().filter(|_| !HELD.load(Relaxed)).map(Mutex::lock) else {
        return Ok(());
    };
    if !HELD.load(Relaxed) {
        if CLEARINGS.load(Relaxed) > 0 {
            bail!(DiskFull, "the disk is full");
        }
        // With room to spare, or it would only take back the space that it gave up.
        let taken = fill(&paths.0, RESERVE_BYTES + 2 * PROBE_BYTES)
            .and_then(|file| file.set_len(RESERVE_BYTES as u64));
        taken.inspect_err(|_| _ = fs::remove_file(&paths.0))?;
        HELD.store(true, Relaxed);
    }
    Ok(())
}

/// Work that frees space, and may use the reserve's until it is dropped.
pub struct Clearing(());

impl Clearing {
    pub fn begin() -> Self {
        CLEARINGS.fetch_add(1, Relaxed);
        release_if_full();
        Self(())
    }
}

impl Drop for Clearing {
    fn drop(&mut self) {
        CLEARINGS.fetch_sub(1, Relaxed);
    }
}

/// Says whether the disk was full.
pub fn release_if_full() -> bool {
    let Some(paths) = PATHS.get().map(Mutex::lock) else { return false };
    let probe = paths.1.join("probe");
    let is_full = fill(&probe, PROBE_BYTES)
        .is_err_and(|cause| Error::from(cause).kind == ErrorKind::DiskFull);
    let _ = fs::remove_file(probe);
    if is_full {
        tracing::error!("the disk is full: saves are refused until there is room");
        HELD.store(false, Relaxed);
        let _ = fs::remove_file(&paths.0);
        janitor::hurry();
    }
    is_full
}

/// Random, so that a file system that compresses still sets the space aside.
fn fill(path: &Path, bytes: usize) -> io::Result<File> {
    let mut noise = vec![0; bytes];
    rand::fill(&mut noise[..]);
    let mut file = File::create(path)?;
    file.write_all(&noise).map(|()| file)
}
