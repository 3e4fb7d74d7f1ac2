"""Dole's recipe, for Spack 1.0 or later. See docs/install.md."""

from pathlib import Path
from typing import List

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import depends_on, license, variant, version


class Dole(CMakePackage):
    """Balances loops and tasks across the ranks of an MPI program in C, C++ or Fortran."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("fortran", default=True, description="Build the Fortran module")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.21:", type="build")
    depends_on("rust@1.89:", type="build")
    depends_on("llvm+clang", type="build")  # libclang reads mpi.h
    depends_on("binutils+ld", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi@3:")

    def cmake_args(self) -> List[str]:
        return [
            self.define("BUILD_TESTING", False),
            self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
            self.define("DOLE_CARGO", self.spec["rust"].prefix.bin.cargo),
            self.define_from_variant("DOLE_FORTRAN", "fortran"),
        ]
