# SPDX-License-Identifier: MIT
# libatomicq-mpi, with its example, benchmark and tests. They are built where there is an MPI.

# Debian has an mpicc even without MPI's headers, and a cross build cannot use this machine's.
ifeq ($(origin MPICC),undefined)
MPICC := $(shell mpicc -M -include mpi.h -x c /dev/null >/dev/null 2>&1 && \
	[ "$$(mpicc -dumpmachine | cut -d- -f1)" = "$$($(CC) -dumpmachine | cut -d- -f1)" ] && echo mpicc)
endif
MPI_SONAME := libatomicq-mpi.so.1

# The wrapper is only asked for its flags, so that CC stays the compiler.
MPI_SHOW := $(if $(MPICC),$(shell $(MPICC) -show))
MPI_CFLAGS := -Impi/include $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_SHOW)))
MPI_LIBS := $(filter -L% -l% -Wl%,$(MPI_SHOW))

MPI_SOURCES := $(wildcard mpi/*.c)
MPI_BENCH_SOURCES := $(wildcard mpi/bench/*.c)
MPI_PROGRAM_SOURCES := $(wildcard examples/*-mpi.c selftests/mpi/*.c)
MPI_PROGRAMS := $(MPI_PROGRAM_SOURCES:%.c=$(O)/%)
MPI_OBJECTS := $(call objects,$(MPI_SOURCES) $(MPI_BENCH_SOURCES) $(MPI_PROGRAM_SOURCES))

.PHONY: mpi mpi-tests
ifneq ($(MPICC),)
all: mpi
tests asan-tests: mpi-tests
check-abi: check-abi-mpi
record-abi: record-abi-mpi
mpi: $(O)/libatomicq-mpi.so $(O)/atomicq-mpi-bench $(filter $(O)/examples/%,$(MPI_PROGRAMS))
mpi-tests: mpi $(MPI_PROGRAMS)
else
mpi mpi-tests:
	$(error there is no mpicc: run scripts/setup mpi, or set MPICC)
endif

$(O)/obj/mpi.flags: FORCE
	$(call stamp,$(MPI_SHOW))
$(MPI_OBJECTS): $(O)/obj/mpi.flags
$(MPI_OBJECTS): AQ_CPPFLAGS += $(MPI_CFLAGS)

$(O)/libatomicq-mpi.so.$(VERSION): $(call objects,$(MPI_SOURCES)) $(O)/libatomicq.so \
		mpi/libatomicq-mpi.map
	$(call step,LD) $(CC) -shared $(AQ_LDFLAGS) $(if $(SANITIZE),,-Wl,-z,defs) \
		-Wl,-soname,$(MPI_SONAME) -Wl,--version-script,mpi/libatomicq-mpi.map \
		$(inputs) $(MPI_LIBS) -o $@

$(O)/libatomicq-mpi.so: $(O)/libatomicq-mpi.so.$(VERSION)
	@ln -sf $(<F) $(O)/$(MPI_SONAME); ln -sf $(MPI_SONAME) $@

link_mpi = $(call step,LD) $(CC) $(AQ_LDFLAGS) $(call rpath,$1) $(inputs) $(MPI_LIBS) -lm -o $@

$(O)/atomicq-mpi-bench: $(call objects,$(MPI_BENCH_SOURCES)) $(O)/libatomicq-mpi.so $(O)/libatomicq.so
	$(call link_mpi,)

$(MPI_PROGRAMS): $(O)/%: $(O)/obj/%.c.o $(O)/libatomicq-mpi.so $(O)/libatomicq.so
	$(call link_mpi,$(if $(filter examples/%,$*),/..,/../..))

.PHONY: check-abi-mpi record-abi-mpi
check-abi-mpi record-abi-mpi: %-abi-mpi: $(O)/libatomicq-mpi.so
	@scripts/setup abi
	@selftests/abi/mpi $* $<

## mpi            libatomicq-mpi, graph-mpi and atomicq-mpi-bench; all has them if it finds MPICC
