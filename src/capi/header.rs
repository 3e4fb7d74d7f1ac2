//! Keeps `include/dole.h` what cbindgen writes from this folder.

use std::path::Path;
use std::{env, fs};

use super::types::*;
use crate::error::Status;

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let mut builder = cbindgen::Builder::new().with_config(config);
    for file in [
        "types",
        "distributors",
        "loops",
        "outputs",
        "owned",
        "best",
        "tasks",
        "definitions",
        "running_task",
    ] {
        builder = builder.with_src(root.join(format!("src/capi/{file}.rs")));
    }
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let path = root.join("include/dole.h");
    if env::var_os("DOLE_WRITE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read(&path).unwrap() == generated,
        "stale: run DOLE_WRITE_HEADER=1 cargo test header"
    );
}

#[test]
fn the_statuses_are_those_of_the_header() {
    let pairs = [
        (DOLE_ERR_ARGUMENT, Status::Argument),
        (DOLE_ERR_STATE, Status::State),
        (DOLE_ERR_TASK, Status::Task),
        (DOLE_ERR_CANCELLED, Status::Cancelled),
        (DOLE_ERR_DEADLINE, Status::Deadline),
        (DOLE_ERR_DEADLOCK, Status::Deadlock),
        (DOLE_ERR_MEMORY, Status::Memory),
        (DOLE_ERR_IO, Status::Io),
        (DOLE_ERR_MPI, Status::Mpi),
        (DOLE_ERR_INTERNAL, Status::Internal),
    ];
    for (number, status) in pairs {
        assert_eq!(Status::from_number(number), Some(status));
    }
}
