//! Whole jobs, on models of the engine and on virtual time.

mod loop_model;
mod loops;
mod task_model;
mod tasks;

use std::fs;

use tempfile::{TempDir, tempdir};

use super::*;
use crate::journal::Program;

const MS: u64 = 1_000_000;

/// A journal's folder, over all the jobs that use it.
struct Site {
    folder: TempDir,
    mode: Resume,
    /// What the last job wrote to standard error.
    said: String,
    tally: Resumed,
}

impl Site {
    fn new() -> Site {
        Site {
            folder: tempdir().unwrap(),
            mode: Resume::Strict,
            said: String::new(),
            tally: Resumed::default(),
        }
    }

    fn open_as(&self, program: Program, ranks: usize) -> Result<Recovery> {
        Store::open(Folder::open(self.folder.path())?, self.mode, ranks, Ok(program))
            .map(Recovery::new)
    }

    fn open(&self, ranks: usize) -> Recovery {
        self.open_as(Program { executable: 1, arguments: b"in.dat\0".to_vec() }, ranks).unwrap()
    }

    /// A kill leaves what is in the files at that moment.
    fn end(&mut self, job: Recovery, is_killed: bool) {
        (self.said, self.tally) = (job.store.said.clone(), job.tally());
        let copy = is_killed.then(|| tempdir().unwrap());
        for copy in copy.iter() {
            for entry in fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap()) {
                fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
            }
        }
        job.close(true);
        self.folder =
            copy.unwrap_or_else(|| std::mem::replace(&mut self.folder, tempdir().unwrap()));
    }

    fn bytes(&self) -> u64 {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        entries.map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
    }
}

/// What cuts a job short.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Finishes,
    /// After so many items have started.
    Deadline(usize),
    Kill(usize),
    /// This item kills its process soon after it starts.
    Poison(u64),
}

impl Fate {
    fn any(dice: &mut crate::dice::Dice, items: usize) -> Fate {
        let after = dice.below(items + 1);
        dice.pick(&[Fate::Finishes, Fate::Deadline(after), Fate::Kill(after)])
    }
}

fn mix(a: u64, b: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&a.to_le_bytes(), b)
}

#[test]
fn another_program_is_refused_with_what_differs_and_both_cures() {
    let mut site = Site::new();
    let rebuilt = || Program { executable: 2, arguments: b"in.dat\0".to_vec() };
    // A launch that recorded nothing does not take the folder.
    site.open_as(rebuilt(), 1).unwrap().close(true);
    loop_model::Loop::map(10, &|item| item).job(&mut site, 1, Fate::Finishes);
    let edited = Program { executable: 1, arguments: b"-v\0a \"b\n\0".to_vec() };
    for (program, words) in [
        (rebuilt(), "the executable differs."),
        (edited, r#"were ["in.dat"] and are now ["-v", "a \"b\n"]."#),
    ] {
        let Error { status, message } = site.open_as(program, 1).err().unwrap();
        assert_eq!(status, crate::error::Status::Io);
        assert!(
            [words, "new folder", "resume=checked"].iter().all(|words| message.contains(words)),
            "{message}"
        );
    }
    site.mode = Resume::Checked;
    site.open_as(rebuilt(), 1).unwrap().close(true);
    site.mode = Resume::Strict;
    assert!(site.open_as(rebuilt(), 1).is_ok());
}

#[test]
fn distributors_and_keys_are_numbered_and_an_attempt_takes_the_numbers_of_the_last() {
    let site = Site::new();
    let next = |was_stopped: bool| {
        let job = site.open(1);
        let (first, mut numbering) = (job.numbered().scope(), Numbering::begin(job.numbered()));
        let scopes = [first, numbering.key(7), numbering.key(7)];
        job.close(was_stopped);
        if was_stopped {
            numbering.undo();
        }
        scopes
    };
    let scopes = |n| [Scope::Distributor(n), Scope::Key(7, 2 * n), Scope::Key(7, 2 * n + 1)];
    assert_eq!([false, true, false, false].map(next), [0, 1, 1, 2].map(scopes));
}

/// Journals hold these, so they are as the manual gives them for ever.
#[test]
fn names_are_hashed_as_the_format_says() {
    let text = [&b"key\0"[..], &7_u128.to_le_bytes(), &2_u128.to_le_bytes()].concat();
    assert_eq!(Scope::Key(7, 2).hash(), xxh3_128(&text));
}
