//! Which MPI this library was built with, and which one the program runs on.
//!
//! Open MPI's handles are pointers and MPICH's are integers, so a mix crashes at the first use of
//! one. `MPI_Get_library_version` takes no handle, and may be called before `MPI_Init`.

use std::ffi::{CStr, c_char};

use mpi::ffi;

use crate::error::{Result, fail};

unsafe extern "C" {
    safe fn flavor_built_with() -> *const c_char;
}

/// MPIs that share a binary interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    OpenMpi,
    Mpich,
}

impl Family {
    fn of(name: &str) -> Option<Self> {
        const MARKS: [(&str, Family); 5] = [
            ("Open MPI", Family::OpenMpi),
            ("Spectrum MPI", Family::OpenMpi),
            ("MPICH", Family::Mpich),
            ("MVAPICH", Family::Mpich),
            ("Intel(R) MPI", Family::Mpich),
        ];
        MARKS.into_iter().find(|(mark, _)| name.contains(mark)).map(|(_, family)| family)
    }
}

/// Fails if the program runs on an MPI whose handles this build cannot use.
pub fn check() -> Result<()> {
    // SAFETY: flavor.c returns a string literal.
    let built = unsafe { CStr::from_ptr(flavor_built_with()) };
    compare(&built.to_string_lossy(), &running())
}

pub fn is_open_mpi_before_5() -> bool {
    open_mpi_major(&running()).is_some_and(|major| major < 5)
}

/// An MPI that we cannot place gets the benefit of the doubt.
fn compare(built: &str, running: &str) -> Result<()> {
    if Family::of(built).zip(Family::of(running)).is_some_and(|(ours, theirs)| ours != theirs) {
        fail!(
            Mpi,
            "Dole was built with {built}, but this program runs on {running}; build both with the \
             same MPI (cmake -DMPI_C_COMPILER=... chooses Dole's)"
        );
    }
    Ok(())
}

fn running() -> String {
    // Our header's limit says nothing of another MPI's. The largest known, MPICH's, is 8,192.
    let mut text = vec![0u8; 1 << 16];
    let mut length = 0;
    // SAFETY: both pointers are valid, and the buffer is longer than any MPI's version string. A
    // failed call leaves it empty, which names no family.
    unsafe { ffi::MPI_Get_library_version(text.as_mut_ptr().cast(), &mut length) };
    short_name(&CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy())
}

/// The name and version that open a version string, without the account of its build.
fn short_name(version: &str) -> String {
    let first = version.split([',', '\n']).next().unwrap_or_default();
    let words = first.split_whitespace().filter(|word| !matches!(*word, "Version:" | ":"));
    words.collect::<Vec<_>>().join(" ")
}

fn open_mpi_major(name: &str) -> Option<u32> {
    name.strip_prefix("Open MPI v")?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Status;

    const OPEN_MPI: &str = "Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4";
    const MPICH_FAMILY: [&str; 4] = [
        "MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7 12:34:45 CDT 2022\n",
        "Intel(R) MPI Library 2021.9 for Linux* OS\n",
        "MVAPICH2 Version      :\t2.3.7\n",
        "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)\n",
    ];

    #[test]
    fn the_mpi_that_the_tests_link_passes() {
        assert_eq!(check(), Ok(()));
        assert!(Family::of(&running()).is_some(), "{}", running());
    }

    #[test]
    fn derivatives_of_mpich_pass_for_it_and_not_for_open_mpi() {
        for running in MPICH_FAMILY.map(short_name) {
            assert_eq!(compare("MPICH 4.0.2", &running), Ok(()));
            assert_eq!(compare("Open MPI 4.1.4", &running).unwrap_err().status, Status::Mpi);
        }
    }

    #[test]
    fn the_message_names_both() {
        let message = compare("MPICH 4.0.2", &short_name(OPEN_MPI)).unwrap_err().message;
        assert!(message.contains("with MPICH 4.0.2, but this program runs on Open MPI v4.1.4;"));
        assert_eq!(short_name(MPICH_FAMILY[0]), "MPICH 4.0.2");
    }

    #[test]
    fn an_unknown_mpi_passes() {
        assert_eq!(compare("MPICH 4.0.2", "SMPI Version 3.32"), Ok(()));
        assert_eq!(compare("an MPI of no known family", &short_name(OPEN_MPI)), Ok(()));
    }

    #[test]
    fn only_open_mpi_has_an_open_mpi_version() {
        assert_eq!(open_mpi_major(&short_name(OPEN_MPI)), Some(4));
        assert_eq!(open_mpi_major("Open MPI v10.0.1"), Some(10));
        assert_eq!(open_mpi_major("MPICH 4.0.2"), None);
    }
}
