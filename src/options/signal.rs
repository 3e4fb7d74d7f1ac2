//! The signals with which a batch system or a person warns a job.

use std::ffi::c_int;

use serde::{Serialize, Serializer};

/// A signal that a process may catch, and that no fault of its own raises.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    name: &'static str,
    number: c_int,
}

impl Signal {
    pub const ALL: [Signal; 10] = [
        Signal { name: "TERM", number: libc::SIGTERM },
        Signal { name: "USR1", number: libc::SIGUSR1 },
        Signal { name: "USR2", number: libc::SIGUSR2 },
        Signal { name: "INT", number: libc::SIGINT },
        Signal { name: "HUP", number: libc::SIGHUP },
        Signal { name: "QUIT", number: libc::SIGQUIT },
        Signal { name: "ALRM", number: libc::SIGALRM },
        Signal { name: "CONT", number: libc::SIGCONT },
        Signal { name: "URG", number: libc::SIGURG },
        Signal { name: "XCPU", number: libc::SIGXCPU },
    ];

    /// The one that `kill` knows by `word`: `TERM`, `SIGTERM` or `15`.
    pub fn named(word: &str) -> Option<Signal> {
        let word = word.to_ascii_uppercase();
        let name = word.strip_prefix("SIG").unwrap_or(&word);
        Signal::ALL.into_iter().find(|one| one.name == name || word.parse() == Ok(one.number))
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn number(self) -> c_int {
        self.number
    }
}

impl Serialize for Signal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
