//! Which program this is, and how it differs from the one that a journal knows.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{Result, Status, fail};
use crate::journal::Program;

/// The most characters of a command line that a message quotes.
const LONGEST_QUOTE: usize = 300;

/// The kernel's view is of the file that was started, even if it has been rebuilt since.
pub fn running() -> Result<Program> {
    static RUNNING: OnceLock<Result<Program>> = OnceLock::new();
    let read = || -> io::Result<Program> {
        let mut file = BufReader::with_capacity(1 << 20, File::open("/proc/self/exe")?);
        let mut hash = Xxh3Default::new();
        while let bytes @ [_, ..] = file.fill_buf()? {
            hash.update(bytes);
            let size = bytes.len();
            file.consume(size);
        }
        let line = fs::read("/proc/self/cmdline")?;
        let arguments = line.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default().to_vec();
        Ok(Program { executable: hash.digest128(), arguments })
    };
    let unreadable = |cause| {
        Status::Io.because(format!(
            "the journal cannot tell which program this is, since /proc/self/exe cannot be read: \
             {cause}; allow it, or pass resume=checked"
        ))
    };
    RUNNING.get_or_init(|| read().map_err(unreadable)).clone()
}

pub fn check_same(recorded: &Program, running: &Program, folder: &Path) -> Result<()> {
    let mut differences = Vec::new();
    if recorded.executable != running.executable {
        differences.push("the executable differs".to_owned());
    }
    if recorded.arguments != running.arguments {
        let (was, is) = (quoted(&recorded.arguments), quoted(&running.arguments));
        differences.push(format!("the arguments were {was} and are now {is}"));
    }
    if !differences.is_empty() {
        fail!(
            Io,
            "the journal {folder:?} is of another program: {}. Name a new folder, or pass \
             resume=checked to use its records wherever a sample of them comes out the same",
            differences.join(", and ")
        );
    }
    Ok(())
}

fn quoted(arguments: &[u8]) -> String {
    let text = String::from_utf8_lossy(arguments);
    let all = format!("{:?}", Vec::from_iter(text.split_terminator('\0')));
    match all.char_indices().nth(LONGEST_QUOTE) {
        Some((cut, _)) => format!("{}...", &all[..cut]),
        None => all,
    }
}
