//! Progress, report and trace. Times are nanoseconds since the distributor was created.
//!
//! Each rank fills a [`Recorder`]; the manager gathers their encodings into an [`Observed`].

mod advice;
mod naming;
mod ownership;
mod progress;
mod recorder;
mod report;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod trace;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, Result, Status};
pub use naming::FileNumber;
pub use progress::{Item, Oldest, Progress};
pub use recorder::Recorder;
use summary::Summary;
pub use summary::{Observed, Resumed};
pub use timeline::Label;

/// The report for people: whole lines, with no control character but their ends.
pub fn report_text(run: &Observed) -> String {
    report::Text(&Summary::of(run)).to_string()
}

/// Writes the report as JSON.
pub fn write_report(run: &Observed, path: &Path) -> Result<()> {
    write_file(path, |file| writeln!(file, "{:#}", report::json(&Summary::of(run))))
}

/// Writes the trace as Chrome trace JSON.
pub fn write_trace(run: &Observed, path: &Path) -> Result<()> {
    write_file(path, |file| trace::write(run, file))
}

/// Finds out before the work, not after it, that a report or trace cannot be written.
pub fn check_writable(path: &Path) -> Result<()> {
    use io::ErrorKind::{AlreadyExists, NotFound};
    // The managers of sibling communicators may be making and removing it too.
    let forgive =
        |kind| move |cause: io::Error| if cause.kind() == kind { Ok(()) } else { Err(cause) };
    let checked = match path.metadata() {
        // Opening a named pipe would wait for its reader, and closing it would end the reader.
        Ok(found) if !found.is_file() && !found.is_dir() => Ok(()),
        Ok(_) => File::options().append(true).open(path).map(drop).or_else(forgive(NotFound)),
        // A link to a file that is yet to be made.
        Err(_) if path.is_symlink() => Ok(()),
        Err(_) => File::create_new(path)
            .and_then(|_| fs::remove_file(path))
            .or_else(forgive(AlreadyExists)),
    };
    checked.map_err(|cause| cannot_write(path, &cause))
}

fn write_file(
    path: &Path,
    contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
        contents(&mut file)?;
        file.flush()
    };
    write().map_err(|cause| cannot_write(path, &cause))
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Status::Io.because(format!(
        "cannot write {path:?}: {cause}; give the report or trace a file that can be written, in \
         a folder that exists"
    ))
}
