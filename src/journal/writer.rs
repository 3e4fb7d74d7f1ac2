//! Gathers records into large appends, and decides when they are written and synced.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::mem;

use super::cannot;
use super::folder::{Appender, Folder, file_path};
use super::subject::Subject;
use crate::error::{Error, Result};

const BUFFER_SIZE: usize = 1 << 20;
const WRITE_INTERVAL: u64 = 500_000_000;
/// A write outlives a killed process; only a host's crash calls for a sync, which can be slow.
const SYNC_INTERVAL: u64 = 10_000_000_000;

pub struct Writer {
    folder: Folder,
    /// `None` after a failure, which may have torn the file's tail.
    output: Option<Appender>,
    buffer: Vec<u8>,
    /// A failure that no flush has returned yet.
    failure: Option<Error>,
    unsynced: bool,
    /// The last file whose name was synced.
    named: Option<u32>,
    next_write: u64,
    next_sync: u64,
}

impl Writer {
    pub fn new(folder: Folder, whole_lengths: &HashMap<u32, u64>) -> Result<Self> {
        Ok(Self {
            output: Some(folder.claim(whole_lengths)?),
            folder,
            buffer: Vec::new(),
            failure: None,
            unsynced: false,
            named: None,
            next_write: 0,
            next_sync: SYNC_INTERVAL,
        })
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Writes and syncs everything, and lets the next job continue the file. Returns its number
    /// and length.
    pub fn close(&mut self) -> Option<(u32, u64)> {
        self.write_buffer_then(&[]);
        self.sync();
        let output = self.output.take()?;
        let end = output.file.metadata().ok().map(|about| (output.number, about.len()));
        self.folder.release(output);
        end
    }

    pub fn record(&mut self, subject: &Subject, bytes: &[u8]) {
        let (front, foot) = subject.wrap(bytes);
        self.buffer.extend_from_slice(&front);
        if self.buffer.len() + bytes.len() < BUFFER_SIZE {
            self.buffer.extend_from_slice(bytes);
            self.buffer.extend_from_slice(&foot);
        } else {
            self.write_buffer_then(&[bytes, &foot]);
        }
    }

    #[inline]
    pub fn flush_if_due(&mut self, now: u64) -> Result<()> {
        if now < self.next_write && self.failure.is_none() {
            return Ok(());
        }
        self.next_write = now.saturating_add(WRITE_INTERVAL);
        self.write_buffer_then(&[]);
        if now >= self.next_sync {
            self.next_sync = now.saturating_add(SYNC_INTERVAL);
            self.sync();
        }
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.write_buffer_then(&[]);
        self.failure.take().map_or(Ok(()), Err)
    }

    fn write_buffer_then(&mut self, more: &[&[u8]]) {
        if self.buffer.is_empty() {
            return;
        }
        let mut buffer = mem::take(&mut self.buffer);
        self.attempt(|file| {
            file.write_all(&buffer)?;
            more.iter().try_for_each(|bytes| file.write_all(bytes))
        });
        self.unsynced = self.output.is_some();
        buffer.clear();
        self.buffer = buffer;
    }

    fn sync(&mut self) {
        if !mem::take(&mut self.unsynced) {
            return;
        }
        self.attempt(|file| {
            file.sync_data()?;
            // A flaw before this mark is damage. One after the last mark is a torn tail.
            let (front, foot) = Subject::Synced(file.metadata()?.len()).wrap(&[]);
            file.write_all(&[&front[..], &foot].concat())
        });
        let file = self.output.as_ref().map(|output| output.number);
        if mem::replace(&mut self.named, file) != file {
            self.folder.sync();
        }
    }

    /// After a failure, does nothing until a flush has returned it, and then starts a new file.
    fn attempt(&mut self, action: impl FnOnce(&mut File) -> io::Result<()>) {
        if self.failure.is_some() {
            return;
        }
        let output = self.output.take().map_or_else(|| self.folder.claim(&HashMap::new()), Ok);
        let outcome = output.and_then(|mut output| match action(&mut output.file) {
            Ok(()) => Ok(output),
            Err(cause) => {
                Err(cannot("write", &file_path(self.folder.path(), output.number), &cause))
            }
        });
        match outcome {
            Ok(output) => self.output = Some(output),
            Err(failure) => self.failure = Some(failure),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}
