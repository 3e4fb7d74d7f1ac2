# The same programs with plain make. MPICC, MPICXX and MPIFC name the MPI's wrappers.
INCLUDES = $(shell pkg-config --cflags dole)
LIBS_shared = $(shell pkg-config --libs dole)
LIBS_static = $(shell pkg-config --variable=static_libs dole)

all: C_shared C_static CXX_shared CXX_static Fortran_shared Fortran_static

C_%: c.o
	$(MPICC) $^ $(LIBS_$*) -o $@
CXX_%: cxx.o
	$(MPICXX) $^ $(LIBS_$*) -o $@
Fortran_%: fortran.o $(MODULE)
	$(MPIFC) $^ $(LIBS_$*) -o $@

c.o: squares.c
	$(MPICC) $(INCLUDES) -c $< -o $@
cxx.o: squares.cpp
	$(MPICXX) -std=c++17 $(INCLUDES) -c $< -o $@
fortran.o: squares.f90 $(MODULE)
	$(MPIFC) $(INCLUDES) -c $< -o $@

# MODULE=dole.o compiles the module's source, as users of another Fortran compiler must.
dole.o:
	$(MPIFC) -c $(shell pkg-config --variable=includedir dole)/dole.f90
