//! Numbers a process's distributors on a folder, and the uses of each key.
//!
//! Every rank counts, since any of them may be the manager of the next distributor.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::hash;

#[derive(Default)]
struct Counts {
    distributors: u64,
    uses_of_key: HashMap<u128, u64>,
}

static FOLDERS: Mutex<BTreeMap<PathBuf, Counts>> = Mutex::new(BTreeMap::new());

fn with_counts<T>(folder: &Path, action: impl FnOnce(&mut Counts) -> T) -> T {
    let mut folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    action(folders.entry(folder.to_owned()).or_default())
}

/// A stretch of a program within which work is known by its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Distributor(u64),
    /// A key's hash, and how often the process had set that key before.
    Key(u128, u64),
}

impl Scope {
    pub(super) fn hash(self) -> u128 {
        match self {
            Scope::Distributor(number) => hash("distributor", &[number.into()]),
            Scope::Key(key, uses) => hash("key", &[key, uses.into()]),
        }
    }
}

/// A distributor's folder and number, as its manager tells them to the other ranks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Numbered {
    /// As bytes, since a path need not be text.
    folder: std::ffi::OsString,
    number: u64,
}

impl Numbered {
    pub(super) fn next(folder: &Path) -> Numbered {
        Numbered {
            folder: folder.into(),
            number: with_counts(folder, |counts| counts.distributors),
        }
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.as_ref()
    }

    pub(super) fn scope(&self) -> Scope {
        Scope::Distributor(self.number)
    }
}

/// One distributor's part in the counts, on any rank.
pub struct Numbering {
    numbered: Numbered,
    keys: Vec<u128>,
}

impl Numbering {
    pub fn begin(numbered: Numbered) -> Numbering {
        with_counts(numbered.folder(), |counts| counts.distributors = numbered.number + 1);
        Numbering { numbered, keys: Vec::new() }
    }

    pub fn key(&mut self, key: u128) -> Scope {
        self.keys.push(key);
        with_counts(self.numbered.folder(), |counts| {
            let uses = counts.uses_of_key.entry(key).or_default();
            *uses += 1;
            Scope::Key(key, *uses - 1)
        })
    }

    /// A deadline stopped this distributor, so the next is another attempt at the same work.
    pub fn undo(self) {
        with_counts(self.numbered.folder(), |counts| {
            counts.distributors = self.numbered.number;
            for key in self.keys {
                counts.uses_of_key.entry(key).and_modify(|uses| *uses -= 1);
            }
        });
    }
}
