//! Compiles the few lines of C that Dole needs, against the MPI that the `mpi` crate found.

const SOURCES: [&str; 2] = ["src/transport/shim.c", "src/transport/flavor.c"];

fn main() {
    let mpi = build_probe_mpi::probe()
        .unwrap_or_else(|reasons| panic!("no MPI found; set MPICC to its compiler: {reasons:#?}"));

    let mut build = cc::Build::new();
    match mpi.mpicc {
        Some(wrapper) => build.compiler(wrapper),
        None => build.includes(mpi.include_paths),
    };
    build.files(SOURCES).flag("-fvisibility=hidden").compile("shim");

    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
}
