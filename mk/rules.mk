# SPDX-License-Identifier: MIT
# Flags, and the rules that turn a source into an object.

ifneq ($(CROSS_COMPILE),)
CC := $(CROSS_COMPILE)gcc
AR := $(CROSS_COMPILE)ar
NVCC ?=
endif
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config

CFLAGS ?= -O2 -g
WERROR ?= -Werror
# Packages for other machines take CUDA 12 and every architecture, unless they are told otherwise.
DIST_NVCC := $(if $(filter undefined,$(origin NVCC)),$$(scripts/fetch cuda-12)/bin/nvcc,$(NVCC))
DIST_ARCH := $(or $(CUDA_ARCH),all)
NVCC ?= $(shell scripts/find-nvcc)
NVCC := $(NVCC)

# By default, those of this machine's GPUs that nvcc knows. The last architecture is also kept as
# PTX, which later GPUs compile when they load it.
KNOWN_ARCHS := $(if $(NVCC),$(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)))
CUDA_ARCH ?= $(or $(filter $(KNOWN_ARCHS),$(shell nvidia-smi --query-gpu=compute_cap \
	--format=csv,noheader 2>/dev/null | tr -d . | awk '$$1 >= 75' | sort -nu)),90)
# A driver cannot compile the PTX of a later nvcc, so `all` has machine code for each major version.
ARCHS := $(patsubst all,$(filter $(KNOWN_ARCHS),75 80 90 100 120),$(CUDA_ARCH))

# Only by whole files: nvcc -E shows ccache the GPU's side of a source alone.
CCACHE ?= $(if $(shell command -v ccache),CCACHE_DEPEND=1 ccache)
CCACHE := $(CCACHE)

find = $(if $(wildcard $1),$(sort $(shell find $(wildcard $1) -name '$2')))
objects = $(patsubst %,$(O)/obj/%.o,$1)
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

ifeq ($(V),1)
show =
else
show = @printf '  %-7s %s\n' $1 $@;
endif
step = $(call show,$1) mkdir -p $(@D);

DRM_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdrm 2>/dev/null))
DRM_LIBS := $(or $(shell $(PKG_CONFIG) --libs libdrm 2>/dev/null),-ldrm)

# Empty leaves OpenCL out, as where its headers are missing.
OPENCL ?= $(shell $(PKG_CONFIG) --libs OpenCL 2>/dev/null)
OPENCL := $(OPENCL)

ifdef SANITIZE
SANITIZE_FLAGS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
# GCC warns that TSan ignores fences. Ours order only atomic words, which cannot race.
SANITIZE_FLAGS += $(if $(filter thread,$(SANITIZE)),-Wno-tsan)
NVCC :=
OPENCL :=
endif

AQ_CPPFLAGS = -Iuapi -Ilib/include -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DAQ_VERSION='"$(VERSION)"' -DCL_TARGET_OPENCL_VERSION=120
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
C_WARNINGS := $(WARNINGS) -Wno-sign-compare -Wmissing-prototypes -Wstrict-prototypes -Wvla

# Contracting a multiply and an add into one rounding would change the bits, on either side.
AQ_CFLAGS = -std=gnu11 -fPIC -fno-semantic-interposition -pthread -ffp-contract=off \
	$(C_WARNINGS) $(WERROR) $(SANITIZE_FLAGS) $(DRM_CFLAGS) $(CPPFLAGS) $(CFLAGS)
# Drivers before 550 can unpack only what CUDA 12 compresses by default: pass no --compress-mode.
AQ_NVCCFLAGS = -std=c++17 -O3 --fmad=false --expt-relaxed-constexpr --extended-lambda \
	-Xfatbin -compress-all $(if $(WERROR),-Werror all-warnings) \
	$(addprefix -Xcompiler=,-fPIC -ffp-contract=off $(WARNINGS) $(WERROR)) \
	$(foreach a,$(ARCHS),-gencode arch=compute_$a,code=sm_$a) \
	-gencode arch=compute_$(lastword $(ARCHS)),code=compute_$(lastword $(ARCHS)) \
	$(NVCCFLAGS)
AQ_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZE_FLAGS) $(LDFLAGS)

# The CUDA and C++ runtimes are linked in, so that the GPU's driver is all that is needed to run.
CUDA_HOME = $(dir $(realpath $(NVCC)))..
CUDA_LIBS = -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/lib -lcudart_static -ldl -lrt \
	-static-libstdc++ -static-libgcc

# rpath(DIR): look for libraries in DIR, relative to the file being linked.
rpath = -Wl,-rpath,'$$ORIGIN$1'
inputs = $(filter %.o %.a %.so,$^)
archive = $(call step,AR) rm -f $@; $(AR) rcs $@ $(inputs)

# A stamp holds a command line and changes only with it, so that new flags rebuild what they affect.
define stamp
	@mkdir -p $(@D); echo '$(subst ',,$1)' | cmp -s - $@ || echo '$(subst ',,$1)' >$@
endef

.PHONY: FORCE
$(O)/obj/c.flags: FORCE
	$(call stamp,$(CC) $(VERSION) $(CPPFLAGS) $(WERROR) $(SANITIZE) $(CFLAGS) $(LDFLAGS))
$(O)/obj/cu.flags: FORCE
	$(call stamp,$(NVCC) $(VERSION) $(AQ_NVCCFLAGS))

$(O)/obj/%.c.o: %.c $(O)/obj/c.flags
	$(call step,CC) $(CCACHE) $(CC) $(AQ_CPPFLAGS) $(AQ_CFLAGS) -MD -MP -c $< -o $@

# The kernel's asm/ headers serve both word sizes. Debian's gcc-multilib would link them into
# /usr/include, but it cannot be installed beside any cross compiler.
M32 := -m32 -idirafter /usr/include/x86_64-linux-gnu
$(O)/obj32/%.c.o: %.c $(O)/obj/c.flags
	$(call step,CC32) $(CCACHE) $(CC) $(M32) $(AQ_CPPFLAGS) $(AQ_CFLAGS) -MD -MP -c $< -o $@

# ccache takes -gencode for -g, and would keep one object for each folder that make runs in.
$(O)/obj/%.cu.o: %.cu $(O)/obj/cu.flags
	$(call step,NVCC) CCACHE_NOHASHDIR=1 $(CCACHE) $(NVCC) $(AQ_CPPFLAGS) $(AQ_NVCCFLAGS) \
		-MMD -MP -MF $(@:.o=.d) -c $< -o $@

# Lets scripts ask for a variable: make -s print-AQ_CFLAGS
print-%:
	@: $(info $($*))
