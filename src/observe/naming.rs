//! Gives each distributor of a job a file of its own, where `DOLE_OPTIONS` names one for all.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

/// The kernel gives a process's start in these, on every architecture that MPI runs on.
const TICK: Duration = Duration::from_millis(10);

/// Which of its process's distributors this is, from 1.
#[derive(Clone, Copy)]
pub struct FileNumber(u64);

/// A name that no other process takes while this lives.
pub struct OwnFile {
    pub path: PathBuf,
    _lock: Option<File>,
}

impl FileNumber {
    pub fn next() -> FileNumber {
        static MADE: AtomicU64 = AtomicU64::new(0);
        FileNumber(MADE.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// `trace.json` for the first, then `trace.2.json`, and so on. Distributors on other
    /// communicators count apart, so a name that has been written during this job is passed over.
    pub fn claim(self, path: &Path) -> OwnFile {
        // Standard output may be a file too, but has no siblings.
        let is_stream = path
            .parent()
            .is_some_and(|folder| ["/dev", "/dev/fd"].map(Path::new).contains(&folder));
        if is_stream || path.metadata().is_ok_and(|found| !found.is_file()) {
            return OwnFile { path: path.into(), _lock: None };
        }
        let started = process_start();
        let free = |number| {
            let path = numbered(path, number);
            // Whatever is wrong with the name shows when it is written.
            let lock = File::options().append(true).create(true).open(&path).ok();
            let found = lock.as_ref().and_then(|file| {
                _ = file.lock();
                file.metadata().ok()
            });
            let written =
                found.filter(|found| found.len() > 0).and_then(|found| found.modified().ok());
            let is_taken = written.zip(started).is_some_and(|(written, started)| written > started);
            (!is_taken).then_some(OwnFile { path, _lock: lock })
        };
        (self.0..).find_map(free).expect("a job writes fewer files than there are numbers")
    }
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    if number == 1 {
        return path.into();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{number}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

fn process_start() -> Option<SystemTime> {
    let (stat, uptime) =
        (fs::read("/proc/self/stat").ok()?, fs::read_to_string("/proc/uptime").ok()?);
    // It is field 22. The second is a name in brackets, which may hold anything.
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let ticks: f64 = after_name.split_whitespace().nth(19)?.parse().ok()?;
    let uptime: f64 = uptime.split_whitespace().next()?.parse().ok()?;
    let age = Duration::try_from_secs_f64(uptime - ticks * TICK.as_secs_f64()).unwrap_or_default();
    SystemTime::now().checked_sub(age)
}
