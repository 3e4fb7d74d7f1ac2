//! The folder's lock, its numbered files, and who may append to which.
//!
//! Some file systems have no locks, and some grant them per host, so the lock alone cannot make
//! appending safe. A job continues a file only if it removes the file's *pass*, an empty file
//! that only one job can remove: `N.idle` if the last writer closed it, or `N.<boot id>` if the
//! last writer held the lock on this very host, and so is dead now that we hold it.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cannot;
use super::format::Version;
use crate::error::{Result, fail};

const RECORDS: &str = "journal";
const IDLE: &str = "idle";
const HELD: &str = "held-";

pub fn file_path(folder: &Path, file: u32) -> PathBuf {
    folder.join(file_name(file, RECORDS))
}

fn file_name(file: u32, extension: &str) -> String {
    format!("{file:06}.{extension}")
}

/// A file that this job alone appends to.
pub struct Appender {
    pub number: u32,
    pub file: File,
}

pub struct Folder {
    /// Canonical, since the program may change its working directory, or spell it another way.
    path: PathBuf,
    lock: File,
    /// The extension of a pass for this host's next holder of the lock, if we hold it.
    held: Option<String>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, File::try_lock)
    }

    pub fn open_with(
        path: &Path,
        try_lock: impl Fn(&File) -> std::result::Result<(), TryLockError>,
    ) -> Result<Self> {
        let path = fs::create_dir_all(path)
            .and_then(|()| path.canonicalize())
            .map_err(|cause| cannot("make the folder of", path, &cause))?;
        let lock = File::options().append(true).create(true).open(path.join("lock"));
        let lock = lock.map_err(|cause| cannot("write", &path.join("lock"), &cause))?;
        let held = match try_lock(&lock) {
            Ok(()) => fs::read_to_string("/proc/sys/kernel/random/boot_id").ok(),
            Err(TryLockError::Error(_)) => None,
            Err(TryLockError::WouldBlock) => fail!(
                Io,
                "the journal folder {path:?} is locked: a live job, or another distributor of \
                 this one, is using it; wait for that to end, or name another journal folder"
            ),
        };
        Ok(Self { path, lock, held: held.map(|boot| format!("{HELD}{}", boot.trim())) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The numbers of the files of records, in rising order.
    pub fn files(&self) -> Result<Vec<u32>> {
        let entries = self.entries()?.into_iter();
        Ok(entries.filter(|(_, extension)| extension == RECORDS).map(|(file, _)| file).collect())
    }

    /// The number, length and time of each of those, which tell whether it has changed.
    pub fn stamps(&self) -> Option<Vec<(u32, u64, SystemTime)>> {
        let stamp = |file| {
            let about = file_path(&self.path, file).metadata().ok()?;
            Some((file, about.len(), about.modified().ok()?))
        };
        self.files().ok()?.into_iter().map(stamp).collect()
    }

    /// Makes the names of the folder and of its files outlive a crash. Not every file system can
    /// sync a folder, and the parent need not be readable, so a failure is no error.
    pub fn sync(&self) {
        for folder in self.path.ancestors().take(2) {
            _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }

    /// A file to append to. `whole_lengths` says where each file's last whole record ends.
    pub fn claim(&self, whole_lengths: &HashMap<u32, u64>) -> Result<Appender> {
        let entries = self.entries()?;
        let mut continued = None;
        for (number, pass) in &entries {
            let valid = pass == IDLE || Some(pass) == self.held.as_ref();
            let remove = || fs::remove_file(self.path.join(file_name(*number, pass))).is_ok();
            if valid && continued.is_none() && remove() {
                continued = self.reopen(*number, whole_lengths.get(number).copied())?;
            } else if pass.starts_with(HELD) {
                // Tidying: without its pass a file is still read, but never continued.
                remove();
            }
        }
        let output = match continued {
            Some(output) => output,
            None => self.create_after(entries.last().map_or(0, |&(number, _)| number))?,
        };
        if let Some(held) = &self.held {
            self.leave_pass(output.number, held);
        }
        Ok(output)
    }

    /// Lets the next job continue a file that ends in a whole record.
    pub fn release(&self, Appender { number, file }: Appender) {
        drop(file);
        if let Some(held) = &self.held {
            _ = fs::remove_file(self.path.join(file_name(number, held)));
        }
        self.leave_pass(number, IDLE);
    }

    /// Failing is harmless: the next job starts a file of its own.
    fn leave_pass(&self, file: u32, extension: &str) {
        _ = File::create_new(self.path.join(file_name(file, extension)));
    }

    /// `None` if the file has an older format or a torn tail, after which nothing may be appended.
    fn reopen(&self, number: u32, whole_length: Option<u64>) -> Result<Option<Appender>> {
        let Some(whole_length) = whole_length else { return Ok(None) };
        let path = file_path(&self.path, number);
        let reopen = || {
            let file = File::options().append(true).open(&path)?;
            Ok((file.metadata()?.len() == whole_length).then_some(Appender { number, file }))
        };
        reopen().map_err(|cause| cannot("write", &path, &cause))
    }

    fn create_after(&self, mut number: u32) -> Result<Appender> {
        loop {
            number = number.wrapping_add(1);
            let path = file_path(&self.path, number);
            let mut file = match File::options().append(true).create_new(true).open(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created.map_err(|cause| cannot("write", &path, &cause))?,
            };
            if let Err(cause) = file.write_all(Version::Two.first_line()) {
                // It holds no record, and every attempt on a full disk would leave another.
                _ = fs::remove_file(&path);
                return Err(cannot("write", &path, &cause));
            }
            return Ok(Appender { number, file });
        }
    }

    /// The number and extension of every entry that is named as ours are, sorted.
    fn entries(&self) -> Result<Vec<(u32, String)>> {
        let ours = |name: &str| {
            let (number, extension) = name.split_once('.')?;
            let number = number.parse().ok()?;
            (file_name(number, extension) == name).then(|| (number, extension.to_owned()))
        };
        let unreadable = |cause| cannot("read", &self.path, &cause);
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(unreadable)? {
            entries.extend(entry.map_err(unreadable)?.file_name().to_str().and_then(ours));
        }
        entries.sort();
        Ok(entries)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough if the program has forked a child.
        _ = self.lock.unlock();
    }
}
