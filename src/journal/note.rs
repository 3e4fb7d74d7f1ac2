//! The one entry of the folder that is rewritten: a note of what is running, for the job after a
//! kill. It only changes the order of work, so one that is lost or torn does no harm.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct RunningNote {
    path: PathBuf,
    file: Option<File>,
    text: Vec<u8>,
}

impl RunningNote {
    pub fn open(folder: &Path) -> Self {
        let path = folder.join("running");
        let whole = |bytes: Vec<u8>| {
            let (checksum, text): (u32, &[u8]) = postcard::from_bytes(&bytes).ok()?;
            (checksum == crc32fast::hash(text)).then(|| text.to_vec())
        };
        Self { text: fs::read(&path).ok().and_then(whole).unwrap_or_default(), path, file: None }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// One write, with no change to the folder, since a loop makes two of these.
    pub fn replace(&mut self, text: Vec<u8>) {
        if text == self.text {
            return;
        }
        let bytes = postcard::to_stdvec(&(crc32fast::hash(&text), &text)).unwrap_or_default();
        self.text = text;
        if self.file.is_none() {
            self.file =
                File::options().write(true).create(true).truncate(false).open(&self.path).ok();
        }
        if let Some(file) = &self.file {
            _ = file.write_all_at(&bytes, 0);
        }
    }
}

impl Drop for RunningNote {
    fn drop(&mut self) {
        if self.file.take().is_some() && self.text.is_empty() {
            _ = fs::remove_file(&self.path);
        }
    }
}
