//! Reads one file from end to end, and tells a torn tail from damage.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::folder::file_path;
use super::format::{self, END_MARK, FOOT, HEAD, Head, SIGNATURE, Version};
use super::reader::Location;
use super::subject::{MOST_FIELDS, Subject};
use super::{cannot, damaged};
use crate::error::{Error, Result, fail};

const READ_SIZE: usize = 1 << 20;

type Stream = BufReader<Take<File>>;

/// Gives `found` each record of a file. If more may be appended, returns the length of the file
/// without its torn tail.
pub fn scan(
    folder: &Path,
    file: u32,
    mut found: impl FnMut(Subject, Location) -> Result<()>,
) -> Result<Option<u64>> {
    let path = &file_path(folder, file);
    let unreadable = |cause| -> Error { cannot("read", path, &cause) };
    let (mut source, length) = open(path).map_err(unreadable)?;

    let mut line = Vec::new();
    (&mut source).take(32).read_until(b'\n', &mut line).map_err(unreadable)?;
    let Some(version) = version_of(&line, path)? else { return Ok(None) };

    let mut offset = line.len() as u64;
    let flaw = loop {
        let Some(room) = (length - offset).checked_sub((HEAD + FOOT) as u64) else { break None };
        let head = read_array(&mut source).map_err(unreadable)?;
        let Some(head) = Head::decode(&head) else {
            let may_hide_records = holds_end_mark(head.chain(source)).map_err(unreadable)?;
            break may_hide_records.then_some("a record's head fails its checksum");
        };
        if head.length > room {
            break None;
        }
        let (start, checksum) = read_body(&mut source, head.length).map_err(unreadable)?;
        if read_array(&mut source).map_err(unreadable)? != format::foot(checksum) {
            break Some("a record fails its checksum");
        }
        let Some((subject, size)) = Subject::decode(version, head, &start) else {
            return Err(damaged(path, offset, "a record's fields are impossible"));
        };
        offset += HEAD as u64;
        let fields = (head.length - size) as u8;
        found(subject, Location { file, checksum, offset, fields, size })?;
        offset += head.length + FOOT as u64;
    };
    match flaw {
        // Version 1 does not say how far it was synced.
        Some(flaw)
            if version == Version::One || was_synced(path, offset).map_err(unreadable)? =>
        {
            Err(damaged(path, offset, flaw))
        }
        _ => Ok((version == Version::Two).then_some(offset)),
    }
}

/// Opens a file as far as its last byte that is not zero: after a crash, a file system may show
/// zeros for what never reached the disk.
fn open(path: &Path) -> io::Result<(Stream, u64)> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::open(path)?;
    let mut length = file.metadata()?.len();
    let mut block = [0; 8192];
    while length > 0 {
        let size = length.min(block.len() as u64) as usize;
        length -= size as u64;
        file.read_exact_at(&mut block[..size], length)?;
        if let Some(last) = block[..size].iter().rposition(|&byte| byte != 0) {
            length += last as u64 + 1;
            break;
        }
    }
    Ok((BufReader::with_capacity(READ_SIZE, file.take(length)), length))
}

/// `None` if the file is torn within its first line.
fn version_of(line: &[u8], path: &Path) -> Result<Option<Version>> {
    // A hole is far longer than a line.
    let before_hole = &line[..line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    for version in [Version::One, Version::Two] {
        if line == version.first_line() {
            return Ok(Some(version));
        }
    }
    let is_cut = |version: Version| version.first_line().starts_with(before_hole);
    if (is_cut(Version::One) || is_cut(Version::Two))
        && !was_synced(path, 0).map_err(|cause| cannot("read", path, &cause))?
    {
        return Ok(None);
    }
    let version = line.strip_prefix(SIGNATURE).and_then(|rest| str::from_utf8(rest).ok());
    match version.and_then(|text| text.trim_end().parse::<u64>().ok()) {
        Some(version @ 3..) => fail!(
            Io,
            "the journal file {path:?} has format version {version}, which is newer than the \
             version 2 that this Dole reads; use a newer Dole, or name another journal folder"
        ),
        _ => Err(damaged(path, 0, "it does not start as a Dole journal does")),
    }
}

fn read_array<const N: usize>(source: &mut Stream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Returns the start of a body and the checksum of it all, without holding the rest in memory.
fn read_body(source: &mut Stream, length: u64) -> io::Result<([u8; MOST_FIELDS], u32)> {
    let mut start = [0; MOST_FIELDS];
    let kept = length.min(start.len() as u64) as usize;
    source.read_exact(&mut start[..kept])?;
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&start[..kept]);
    let mut rest = source.take(length - kept as u64);
    while let bytes @ [_, ..] = rest.fill_buf()? {
        checksum.update(bytes);
        let size = bytes.len();
        rest.consume(size);
    }
    Ok((start, checksum.finalize()))
}

/// Without an end mark, what is left of a file cannot hold a whole record.
fn holds_end_mark(rest: impl BufRead) -> io::Result<bool> {
    let mut window = [0; 4];
    for byte in rest.bytes() {
        window = [window[1], window[2], window[3], byte?];
        if window == END_MARK {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a later record says that the bytes at `offset` had reached the disk.
fn was_synced(path: &Path, offset: u64) -> io::Result<bool> {
    const MARK: usize = HEAD + size_of::<u64>() + FOOT;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut window = [0; MARK];
    for (end, byte) in (offset + 1..).zip(BufReader::with_capacity(READ_SIZE, file).bytes()) {
        window.copy_within(1.., 0);
        window[MARK - 1] = byte?;
        if window.ends_with(&END_MARK) && end >= MARK as u64 {
            let (front, foot) = Subject::Synced(end - MARK as u64).wrap(&[]);
            if window.strip_suffix(&foot) == Some(&front) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
