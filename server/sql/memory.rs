//! A memory limit for one statement.
//!
//! SQLite's own limit is for the whole process, so a greedy query could fail another table's commit.
//! A statement runs on one thread: this wraps SQLite's allocator, and counts for that thread alone.

use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    sync::OnceLock,
};

use rusqlite::ffi;
use tabledock::{Result, bail};

#[derive(Clone, Copy)]
struct Allocator {
    allocate: unsafe extern "C" fn(c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    resize: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    size: unsafe extern "C" fn(*mut c_void) -> c_int,
}

static INNER: OnceLock<Allocator> = OnceLock::new();

thread_local! {
    /// The bytes that this thread may still take, while it is limited.
    static ROOM: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Limits this thread until it is dropped.
pub struct Limit(Option<i64>);

impl Limit {
    pub fn new(bytes: usize) -> Self {
        Self(ROOM.replace(Some(bytes as i64)))
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        ROOM.set(self.0);
    }
}

pub fn install() -> Result<()> {
    // SAFETY: SQLite isn't in use yet, or it refuses these calls. It copies `methods`, for which
    // all zeros is a valid value.
    unsafe {
        let mut methods: ffi::sqlite3_mem_methods = std::mem::zeroed();
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETMALLOC, &raw mut methods);
        let (Some(allocate), Some(free), Some(resize), Some(size)) =
            (methods.xMalloc, methods.xFree, methods.xRealloc, methods.xSize)
        else {
            bail!(Internal, "SQLite was in use before it was configured");
        };
        INNER.get_or_init(|| Allocator { allocate, free, resize, size });
        methods.xMalloc = Some(counted_allocate);
        methods.xFree = Some(counted_free);
        methods.xRealloc = Some(counted_resize);
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods);
        // Its own count takes a global lock for each allocation.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
    }
    Ok(())
}

/// Says whether there was room. `bytes` is asked only if the thread is limited.
fn take(bytes: impl FnOnce() -> c_int) -> bool {
    let left = ROOM.get().map(|room| room - i64::from(bytes()));
    let fits = left.is_none_or(|left| left >= 0);
    if fits {
        ROOM.set(left);
    }
    fits
}

unsafe extern "C" fn counted_allocate(bytes: c_int) -> *mut c_void {
    match INNER.get() {
        // SAFETY: here and below, SQLite's arguments go unchanged to its own allocator.
        Some(inner) if take(|| bytes) => unsafe { (inner.allocate)(bytes) },
        _ => std::ptr::null_mut(),
    }
}

unsafe extern "C" fn counted_free(block: *mut c_void) {
    if let Some(inner) = INNER.get() {
        take(|| -unsafe { (inner.size)(block) });
        unsafe { (inner.free)(block) }
    }
}

unsafe extern "C" fn counted_resize(block: *mut c_void, bytes: c_int) -> *mut c_void {
    match INNER.get() {
        Some(inner) if take(|| bytes - unsafe { (inner.size)(block) }) => unsafe {
            (inner.resize)(block, bytes)
        },
        _ => std::ptr::null_mut(),
    }
}
