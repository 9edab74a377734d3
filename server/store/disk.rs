//! Files that appear whole or not at all, and go away when nothing needs them.
//!
//! A [`DataFile`] starts under `tmp/`, and is deleted when its last holder lets go, unless a commit
//! has [kept](DataFile::keep) it. So no error path has to clean up, and a reader of an old version
//! keeps that version's files just by holding them.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::RwLock;
use tabledock::{Error, Result};

use super::janitor;

/// The disk is asked to start on each stretch of this size, so that the fsync finds little left.
const WRITEBACK_BYTES: u64 = 4 << 20;

pub struct DataFile {
    path: RwLock<PathBuf>,
    kept: AtomicBool,
    /// Whether another program may have been told its path.
    listed: AtomicBool,
}

impl DataFile {
    /// A fresh name in `folder`. Nothing is there yet.
    pub fn temporary(folder: &Path) -> Arc<Self> {
        let path = RwLock::new(folder.join(random_name()));
        Arc::new(Self { path, kept: false.into(), listed: false.into() })
    }

    /// A file that an earlier run committed.
    pub fn existing(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path: RwLock::new(path), kept: true.into(), listed: true.into() })
    }

    pub fn path(&self) -> PathBuf {
        self.path.read().clone()
    }

    pub fn name(&self) -> String {
        self.path.read().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The path, for another program. The file now outlasts its version for a while.
    pub fn list(&self) -> String {
        self.listed.store(true, Relaxed);
        self.path.read().to_string_lossy().into_owned()
    }

    pub fn open(&self) -> Result<File> {
        let path = self.path.read();
        File::open(&*path).map_err(at(&path))
    }

    pub fn bytes(&self) -> u64 {
        fs::metadata(&*self.path.read()).map_or(0, |metadata| metadata.len())
    }

    /// Moves the file, which must be synced, durably.
    pub fn move_to(&self, target: PathBuf) -> Result<()> {
        let mut path = self.path.write();
        fs::rename(&*path, &target).map_err(at(&target))?;
        *path = target;
        sync_parent(&path)
    }

    /// Like [`Self::move_to`], for a name that others trust on sight. Once the file has that name
    /// it is kept, even if the sync then fails.
    pub fn publish(self: Arc<Self>, target: PathBuf) -> Result<Arc<Self>> {
        let moved = self.move_to(target.clone());
        self.kept.store(self.path() == target, Relaxed);
        moved.map(|()| self)
    }

    /// A commit relies on it.
    pub fn keep(&self) {
        self.kept.store(true, Relaxed);
    }

    /// It has been superseded.
    pub fn retire(&self) {
        self.kept.store(false, Relaxed);
    }
}

impl Drop for DataFile {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            janitor::remove(std::mem::take(self.path.get_mut()), *self.listed.get_mut());
        }
    }
}

pub fn random_name() -> String {
    format!("{:016x}", rand::random::<u64>())
}

/// Adds the path to an I/O error.
pub fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::from(cause).within(path.display())
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(at(path))
}

/// Makes the entry of `path` in its folder durable.
pub fn sync_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Makes a folder durably, unless it is there.
pub fn make_folder(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(at(path)(cause)),
        // Whoever made it may not have synced it yet.
        _ => sync_parent(path),
    }
}

/// Writes a small file at `path`, whole and durably, by way of the folder `temporary`.
pub fn write_whole(
    temporary: &Path,
    path: PathBuf,
    write: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> Result<()> {
    let mut file = Writer::create(temporary).map_err(at(temporary))?;
    write(&mut file).map_err(at(&path))?;
    file.finish()?.publish(path).map(drop)
}

/// Writes a new [`DataFile`].
pub struct Writer {
    data: Arc<DataFile>,
    out: BufWriter<File>,
    written: u64,
    written_back: u64,
}

impl Writer {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let data = DataFile::temporary(folder);
        let file = File::create_new(data.path())?;
        Ok(Self {
            data,
            out: BufWriter::with_capacity(64 << 10, file),
            written: 0,
            written_back: 0,
        })
    }

    /// The file, synced.
    pub fn finish(mut self) -> Result<Arc<DataFile>> {
        self.out.flush()?;
        self.out.get_ref().sync_all()?;
        Ok(self.data)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.written += count as u64;
        if self.written - self.written_back >= WRITEBACK_BYTES {
            start_writeback(self.out.get_ref(), self.written_back..self.written);
            self.written_back = self.written;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Only a hint: any error shows again in the fsync.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File, range: std::ops::Range<u64>) {
    use std::os::fd::AsRawFd;
    let (start, length) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: the call takes a descriptor that `file` keeps open, and touches no memory.
    unsafe { libc::sync_file_range(file.as_raw_fd(), start, length, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: std::ops::Range<u64>) {}
