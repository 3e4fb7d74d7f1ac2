//! Fetches the bodies of records in any order, through a small cache.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::folder::file_path;
use super::format::HEAD;
use super::{cannot, damaged};
use crate::error::{Result, try_allocate};

/// Small, since a loop's pieces are read in index order but were written in order of completion.
const BLOCK_SIZE: u64 = 8192;
const MOST_BLOCKS: usize = 512;
const MOST_OPEN_FILES: usize = 64;

/// Where a record's body is.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub file: u32,
    pub checksum: u32,
    pub offset: u64,
    /// The lengths of the subject's fields, and of the user's bytes after them.
    pub fields: u8,
    pub size: u64,
}

impl Location {
    fn length(&self) -> u64 {
        u64::from(self.fields) + self.size
    }
}

pub struct Reader {
    files: Files,
    /// By file and number. Each holds twice `BLOCK_SIZE`, so a small body lies within one.
    blocks: FxHashMap<(u32, u64), Vec<u8>>,
}

impl Reader {
    pub fn new(folder: &Path) -> Self {
        let files = Files { folder: folder.to_owned(), open: HashMap::new() };
        Self { files, blocks: FxHashMap::default() }
    }

    /// Replaces the contents of `into` with the user's bytes of a body.
    pub fn read(&mut self, body: &Location, into: &mut Vec<u8>) -> Result<()> {
        into.clear();
        if (into.capacity() as u64) < body.length() {
            *into = try_allocate(body.length() as usize)?;
        }
        let read = self.read_body(body, into);
        let path = || file_path(&self.files.folder, body.file);
        read.map_err(|cause| cannot("read", &path(), &cause))?;
        // Hours may have passed since the file was checked.
        if into.len() as u64 != body.length() || crc32fast::hash(into) != body.checksum {
            let record = body.offset - HEAD as u64;
            return Err(damaged(&path(), record, "a record changed while this job ran"));
        }
        into.drain(..usize::from(body.fields));
        Ok(())
    }

    fn read_body(&mut self, body: &Location, into: &mut Vec<u8>) -> io::Result<()> {
        if body.length() > BLOCK_SIZE {
            return self.files.read(body.file, body.offset, body.length(), into);
        }
        if self.blocks.len() > MOST_BLOCKS {
            self.blocks.clear();
        }
        let number = body.offset / BLOCK_SIZE;
        let block = match self.blocks.entry((body.file, number)) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(place) => {
                let mut block = Vec::with_capacity(2 * BLOCK_SIZE as usize);
                self.files.read(body.file, number * BLOCK_SIZE, 2 * BLOCK_SIZE, &mut block)?;
                place.insert(block)
            }
        };
        let start = (body.offset % BLOCK_SIZE) as usize;
        into.extend_from_slice(block.get(start..start + body.length() as usize).unwrap_or(&[]));
        Ok(())
    }
}

struct Files {
    folder: PathBuf,
    open: HashMap<u32, File>,
}

impl Files {
    /// Appends `size` bytes to `into`, or fewer where the file ends.
    fn read(&mut self, file: u32, offset: u64, size: u64, into: &mut Vec<u8>) -> io::Result<()> {
        if self.open.len() > MOST_OPEN_FILES {
            self.open.clear();
        }
        let file = match self.open.entry(file) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(File::open(file_path(&self.folder, file))?),
        };
        file.seek(SeekFrom::Start(offset))?;
        file.take(size).read_to_end(into).map(drop)
    }
}
