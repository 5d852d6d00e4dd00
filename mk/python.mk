# SPDX-License-Identifier: MIT
# The Python package's compiled module, and the wheel.

# Only for its headers, and for DLPack's, which come in the package apache-tvm-ffi.
PYTHON ?= $(shell scripts/fetch python)/bin/python
PYTHON_CFLAGS = -DPy_LIMITED_API=0x030A0000 $(shell '$(PYTHON)' -c \
	'import importlib.util, shlex, sysconfig; \
	dlpack = importlib.util.find_spec("tvm_ffi").submodule_search_locations[0] + "/include"; \
	print(shlex.join(["-isystem", sysconfig.get_path("include"), "-isystem", dlpack]))')
NATIVE_OBJECTS := $(call objects,$(wildcard python/native/*.c))
PYTHON_FILES := $(O)/_native.abi3.so $(O)/libatomicq.so $(if $(NVCC),$(O)/libatomicq-cuda.so)

.PHONY: python wheel check-wheel

$(NATIVE_OBJECTS): AQ_CFLAGS += -fvisibility=hidden $(PYTHON_CFLAGS)

$(O)/_native.abi3.so: $(NATIVE_OBJECTS)
	$(call step,LD) $(CC) -shared $(AQ_LDFLAGS) $(inputs) -ldl -lm -o $@

python: $(PYTHON_FILES)
	@rm -f python/atomicq/*.so
	@ln -sr $^ python/atomicq

wheel:
	@scripts/setup build
	@nvcc=$(DIST_NVCC) && NVCC=$$nvcc CUDA_ARCH='$(DIST_ARCH)' WERROR='$(WERROR)' \
		packaging/build-wheel $(O)/wheel

check-wheel: wheel
	@scripts/setup test
	@ATOMICQ_BUILD=$(O) selftests/install/python

## python         the compiled module; it and the libraries are linked into python/atomicq
## wheel          a manylinux wheel with the CUDA plug-in, in O/wheel
## check-wheel    install the wheel, and the source through pip, and use them
