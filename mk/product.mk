# SPDX-License-Identifier: MIT
# The libraries, the command and the examples.

CORE_SOURCES := $(wildcard core/*.c)
LIB_SOURCES := $(CORE_SOURCES) $(filter-out lib/gpu/% lib/opencl/%,$(call find,lib,*.c))
GPU_SOURCES := $(wildcard lib/gpu/*.c)
CUDA_SOURCES := $(call find,lib/cuda,*.cu)
TOOL_SOURCES := $(filter-out %_opencl.c,$(call find,tools,*.c))
PEER_SOURCES := $(call find,tools,*.cu)

EXAMPLES := $(patsubst %.c,$(O)/%,$(filter-out %-mpi.c,$(wildcard examples/*.c)))
PLUGINS := $(if $(CUDA_SOURCES),$(O)/libatomicq-cuda.so) $(if $(PEER_SOURCES),$(O)/libatomicq-bench.so)

.PHONY: all host cuda
all: host $(O)/install/atomicq $(if $(NVCC),cuda) $(if $(OPENCL),opencl)
host: $(O)/libatomicq.so $(O)/libatomicq.a $(O)/atomicq $(EXAMPLES)
cuda: $(PLUGINS)

## host, cuda     the part of all that needs no nvcc, and the part that does

$(O)/obj/core.a: $(call objects,$(CORE_SOURCES))
	$(archive)

# What a plug-in takes its own copy of.
$(O)/obj/plugin.a: $(call objects,$(CORE_SOURCES) $(GPU_SOURCES) \
		$(addprefix lib/base/,error.c last_error.c mappings.c util.c))
	$(archive)

$(O)/libatomicq.a: $(call objects,$(LIB_SOURCES))
	$(archive)

$(O)/libatomicq.so.$(VERSION): $(call objects,$(LIB_SOURCES)) lib/libatomicq.map
	$(call step,LD) $(CC) -shared $(AQ_LDFLAGS) $(if $(SANITIZE),,-Wl,-z,defs) \
		-Wl,-soname,$(SONAME) -Wl,--version-script,lib/libatomicq.map \
		$(inputs) $(DRM_LIBS) -ldl -o $@

$(O)/libatomicq.so: $(O)/libatomicq.so.$(VERSION)
	@ln -sf $(<F) $(O)/$(SONAME); ln -sf $(SONAME) $@

$(O)/libatomicq-cuda.so: $(call objects,$(CUDA_SOURCES)) $(O)/obj/plugin.a mk/cuda-plugin.map
	$(call step,LD) $(CXX) -shared $(AQ_LDFLAGS) -Wl,-z,defs -Wl,-soname,$(@F) \
		-Wl,--version-script,mk/cuda-plugin.map $(inputs) $(CUDA_LIBS) -o $@

$(O)/libatomicq-bench.so: $(call objects,$(PEER_SOURCES))
	$(call step,LD) $(CXX) -shared $(AQ_LDFLAGS) -Wl,-z,defs -Wl,-soname,$(@F) \
		-Wl,--exclude-libs,ALL $(inputs) $(CUDA_LIBS) -o $@

# The copy to install has no rpath. `all` links it, so that `sudo make install` writes nothing in O.
$(O)/atomicq: RPATH = $(call rpath,)
$(O)/atomicq $(O)/install/atomicq: $(call objects,$(TOOL_SOURCES)) $(O)/libatomicq.so
	$(call step,LD) $(CC) $(AQ_LDFLAGS) $(RPATH) $(inputs) -lm -o $@

$(EXAMPLES): $(O)/%: $(O)/obj/%.c.o $(O)/libatomicq.so
	$(call step,LD) $(CC) $(AQ_LDFLAGS) $(call rpath,/..) $(inputs) -lm -o $@
