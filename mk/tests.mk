# SPDX-License-Identifier: MIT
# The selftests. Each selftests/SUITE/NAME.c is a program; selftests/common/ and
# selftests/SUITE/lib/ hold what programs share. selftests/tests.list says where each one runs.

SUITES := api core driver ring cuda opencl
TEST_BITS ?= 64 $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),32)
programs = $(addprefix $(O)/,$(basename $(wildcard selftests/$1)))

TESTS_api := $(call programs,api/*.c)
TESTS_core := $(call programs,core/*.c)
TESTS_driver := $(call programs,driver/*.c)
TESTS_ring := $(call programs,ring/*.c)
TESTS_cuda := $(call programs,cuda/*.c)
TESTS_opencl := $(if $(OPENCL),$(call programs,opencl/*.c))
TESTS_32 := $(if $(filter 32,$(TEST_BITS)),$(sort $(addprefix $(O)/selftests/,\
	$(filter %-32,$(shell selftests/run.d/plan 32 2>/dev/null)))))
FUZZERS := $(call programs,fuzz/*.c)

.PHONY: tests host-tests rig-tests collection asan-tests tsan-tests fuzzers
.PHONY: check check-arm64 check-debug check-asan check-tsan check-layers fuzz lint gpu-bundle ring-bench
tests: all host-tests $(TESTS_opencl) $(if $(NVCC),$(TESTS_cuda))
host-tests: host $(O)/selftests/plan \
	$(TESTS_api) $(TESTS_core) $(TESTS_driver) $(TESTS_ring) $(TESTS_32)

# What a rig gets. selftests/Makefile hands the collection to kselftest.
rig-tests: all $(O)/selftests/plan $(TESTS_api) $(TESTS_driver) $(TESTS_ring) $(TESTS_32) \
	$(TESTS_opencl) $(if $(NVCC),$(TESTS_cuda))
collection: rig-tests
	@ATOMICQ_BUILD=$(O) selftests/run.d/collect $(O)/collection '$(value ONLY)'

# KSELFTEST is a kernel tree's tools/testing/selftests.
$(O)/include/kselftest_harness.h: $(KSELFTEST:%=%/kselftest_harness.h)
	$(call step,COPY) tools=$(or $(KSELFTEST),$$(scripts/fetch kernel-tools)) && cp $$tools/kselftest*.h $(@D)

TEST_SOURCES := $(call find,$(addprefix selftests/,common bench $(SUITES)),*.c)
TEST_OBJECTS := $(call objects,$(TEST_SOURCES)) $(TEST_SOURCES:%=$(O)/obj32/%.o)
$(TEST_OBJECTS): | $(O)/include/kselftest_harness.h
$(TEST_OBJECTS): AQ_CPPFLAGS += $(if $(KSELFTEST),-isystem selftests/common/backport) \
	-isystem $(O)/include

# The harness's macros define functions without prototypes.
$(TEST_OBJECTS): C_WARNINGS += -Wno-missing-prototypes

$(O)/obj/selftests/common.a: $(call objects,$(wildcard selftests/common/*.c))
	$(archive)

define suite_archive
$(O)/obj/selftests/$1.a: $(call objects,$(wildcard selftests/$1/lib/*.c selftests/$1/lib/*.cu))
	$$(archive)
endef
$(foreach suite,$(SUITES) fuzz,$(eval $(call suite_archive,$(suite))))

$(O)/obj32/selftests/driver.a: $(patsubst %,$(O)/obj32/%.o,\
		$(wildcard selftests/driver/lib/*.c selftests/common/*.c))
	$(archive)

test_libs = $(O)/obj/selftests/$1.a $(O)/obj/selftests/common.a
link_test = $(call step,LD) $1 $(AQ_LDFLAGS) $(call rpath,/../..) \
	-Wl,--start-group $(inputs) -Wl,--end-group $2 -lm -o $@

# The API's tests see the library as its users do, and core beside it as their reference.
$(TESTS_api): $(O)/%: $(O)/obj/%.c.o $(call test_libs,api) $(O)/libatomicq.so $(O)/obj/core.a
	$(call link_test,$(CC),$(DRM_LIBS) $(MPFR_LIBS))

# Statically, since this test travels to guests and hosts that have no MPFR.
$(O)/selftests/api/rounding: MPFR_LIBS := -l:libmpfr.a -l:libgmp.a
$(O)/selftests/api/rounding: $(call objects,selftests/core/lib/reference.c)

$(TESTS_core): $(O)/%: $(O)/obj/%.c.o $(call test_libs,core) $(O)/libatomicq.a $(O)/obj/plugin.a
	$(call link_test,$(CC),$(DRM_LIBS) -lmpfr -lgmp -latomic)

$(TESTS_driver): $(O)/%: $(O)/obj/%.c.o $(call test_libs,driver)
	$(call link_test,$(CC))

$(TESTS_ring): $(O)/%: $(O)/obj/%.c.o $(call test_libs,ring) $(O)/libatomicq.a
	$(call link_test,$(CC),$(DRM_LIBS))

$(O)/selftests/bench/ring: $(O)/%: $(O)/obj/%.c.o $(O)/obj/selftests/common.a $(O)/libatomicq.so
	$(call link_test,$(CC))

ring-bench: all module-6.12 $(O)/selftests/bench/ring

$(TESTS_32): $(O)/%-32: $(O)/obj32/%.c.o $(O)/obj32/selftests/driver.a
	$(call step,LD32) $(CC) -m32 -static -pthread $(inputs) -o $@

$(TESTS_cuda): $(O)/%: $(O)/obj/%.c.o $(call test_libs,cuda) $(O)/obj/selftests/api.a \
		$(O)/libatomicq.so $(O)/obj/core.a
	$(call link_test,$(CXX),$(DRM_LIBS) $(CUDA_LIBS))

$(TESTS_opencl): $(O)/%: $(O)/obj/%.c.o $(call test_libs,opencl) $(O)/obj/selftests/api.a \
		$(O)/libatomicq.so $(O)/obj/core.a
	$(call link_test,$(CC),$(DRM_LIBS) $(OPENCL))

# A fuzzer brings its own main(), and may call anything in the library or the command.
$(O)/obj/tools.a: $(call objects,$(filter-out tools/main.c,$(TOOL_SOURCES)))
	$(archive)

$(FUZZERS): $(O)/%: $(O)/obj/%.c.o $(O)/obj/selftests/fuzz.a $(O)/obj/selftests/ring.a \
		$(O)/obj/tools.a $(O)/libatomicq.a
	$(call link_test,$(CC) -fsanitize=fuzzer,$(DRM_LIBS))

FUZZ_MAKE = $(MAKE) O=$(O)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined CFLAGS='-O1 -g1'
fuzzers:
	@$(FUZZ_MAKE) $(FUZZERS:$(O)/%=$(O)/fuzz/%)

fuzzer-%: FORCE
	@$(FUZZ_MAKE) $(O)/fuzz/selftests/fuzz/$*

$(O)/selftests/plan: FORCE
	@selftests/run.d/stage $(@D) $(TEST_BITS)

RUN_TESTS = ATOMICQ_BUILD=$(O) selftests/run

check:
	@scripts/setup build test mpi opencl vm
	@$(MAKE) $(JOBS) tests python module-6.1 module-6.12
	@$(RUN_TESTS) $(PLACES)

check-arm64:
	@scripts/setup build test vm arm64 vm-arm64
	@$(MAKE) $(JOBS) host
	@$(MAKE) arm64-host-tests arm64-module-6.12
	@$(RUN_TESTS) --arch arm64 $(PLACES)

check-debug:
	@scripts/setup build test vm debug
	@$(MAKE) $(JOBS) host-tests module-debug
	@$(RUN_TESTS) $(addsuffix @debug,kernel lent ring faults boots)

# TSan is slow, and has something to say only about the tests in which threads meet.
THREADED := $(addprefix $(O)/selftests/,api/job api/queue api/races api/raw api/server api/strategies \
	api/threads core/system ring/protocol)

asan-tests: host $(O)/selftests/plan $(TESTS_api) $(TESTS_core) $(TESTS_ring)
tsan-tests: host $(O)/selftests/plan $(THREADED)

check-asan: SANITIZERS := address,undefined
# This also keeps locals off the real stack, where a cancelled thread would leave them poisoned.
check-asan: export ASAN_OPTIONS := detect_stack_use_after_return=1
check-tsan: SANITIZERS := thread
check-tsan: RUN_OPTIONS := --only '$(subst $() ,|,$(THREADED:$(O)/selftests/%=^%))'
check-asan check-tsan: check-%:
	@scripts/setup build test mpi
	@$(MAKE) $(JOBS) O=$(O)/$* SANITIZE=$(SANITIZERS) CFLAGS='-O1 -g1' $*-tests
	@ATOMICQ_BUILD=$(O)/$* selftests/run $(RUN_OPTIONS) cpu

FUZZ_SECONDS ?= 600
FUZZ_OPTIONS ?= -max_total_time=$(FUZZ_SECONDS)
fuzz:
	@scripts/setup build fuzz
	@$(MAKE) $(JOBS) fuzzers
	@scripts/fuzz $(O) $(FUZZ_OPTIONS)

lint:
	@ATOMICQ_BUILD=$(O) scripts/lint

check-layers: $(call objects,$(LIB_SOURCES) $(GPU_SOURCES) $(if $(NVCC),$(CUDA_SOURCES)) \
		$(if $(OPENCL),$(OPENCL_SOURCES)))
	@scripts/check-layers $^

gpu-bundle:
	@scripts/setup build test vm
	@$(MAKE) $(JOBS) tests python module-6.12
	@ATOMICQ_BUILD=$(O) selftests/run.d/bundle $(O)/atomicq-gpu.tar.xz

## check          install what is missing, and run the tests, in process and in the VM
## check-arm64    cross-build the tests, and run them in an arm64 VM
## check-debug    run the module's tests on the sanitizer kernel, which takes 15 minutes to build
## gpu-bundle     O/atomicq-gpu.tar.xz: the tests and the VM, for a GPU host with nothing installed
## ring-bench     build what selftests/bench/ring.sh needs
## tests          build the selftests, in O/selftests
## fuzzers        build the libFuzzer targets, in O/fuzz/selftests/fuzz; fuzzer-NAME builds one
## fuzz           run each of them for FUZZ_SECONDS (default 600)
## check-asan, check-tsan   the user-space tests under ASan and UBSan; the threaded ones under TSan
## check-layers   check that no two files or folders of core/ and lib/ call each other
## lint           run the linters
