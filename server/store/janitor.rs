//! Deletes files on a thread of its own, so that no commit or read waits for it.
//!
//! What is left at exit is found again at the next start, as files that no journal names.

use std::{
    collections::VecDeque,
    fs, io,
    path::{Path, PathBuf},
    sync::{LazyLock, mpsc},
    thread,
    time::{Duration, Instant},
};

/// How long a superseded file stays, if another program may be reading it.
const GRACE: Duration = Duration::from_secs(11 * 60);

enum Chore {
    Remove(PathBuf),
    RemoveLater(PathBuf),
    Hurry,
}

static CHORES: LazyLock<mpsc::Sender<Chore>> = LazyLock::new(|| {
    let (sender, chores) = mpsc::channel();
    thread::spawn(move || work(&chores));
    sender
});

pub fn remove(path: PathBuf, with_grace: bool) {
    // The thread never ends.
    let _ = CHORES.send(if with_grace { Chore::RemoveLater(path) } else { Chore::Remove(path) });
}

/// The disk is full, so for a while superseded files get no grace.
pub fn hurry() {
    let _ = CHORES.send(Chore::Hurry);
}

fn work(chores: &mpsc::Receiver<Chore>) {
    let mut waiting: VecDeque<(Instant, PathBuf)> = VecDeque::new();
    let mut hurried: Option<Instant> = None;
    loop {
        match chores.recv_timeout(Duration::from_secs(10)) {
            Ok(Chore::Remove(path)) => delete(&path),
            Ok(Chore::RemoveLater(path)) => waiting.push_back((Instant::now(), path)),
            Ok(Chore::Hurry) => hurried = Some(Instant::now()),
            Err(_) => {}
        }
        let hurry = hurried.is_some_and(|since| since.elapsed() < GRACE);
        while let Some((_, path)) =
            waiting.pop_front_if(|(since, _)| hurry || since.elapsed() > GRACE)
        {
            delete(&path);
        }
    }
}

fn delete(path: &Path) {
    // SQLite leaves two more files beside one that another program had open.
    for suffix in ["-wal", "-shm", ""] {
        let mut path = path.as_os_str().to_owned();
        path.push(suffix);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(?path, %error, "can't delete")
            }
            _ => {}
        }
    }
}
