# SPDX-License-Identifier: MIT
# `make help` lists the targets; docs/contributing.md explains them.

O ?= build
VERSION := $(file < VERSION)
SONAME := libatomicq.so.1

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

include mk/rules.mk
include mk/product.mk
include mk/opencl.mk
include mk/module.mk
include mk/tests.mk
include mk/mpi.mk
include mk/install.mk
include mk/python.mk

.PHONY: run clean help

# The build is a second make, since this one looked for libdrm before the set-up installed it.
run:
	@scripts/setup build
	@$(MAKE) $(JOBS) all
	@scripts/run-examples $(O)

arm64-%: FORCE
	@scripts/setup build arm64
	@cross=$$(scripts/fetch cross-arm64) && PATH=$$cross/bin:$$PATH \
		$(MAKE) $(JOBS) O=$(O)/arm64 ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- NVCC= $*

clean:
	rm -rf $(O) python/atomicq/*.so

help:
	@sed -n 's/^## //p' $(filter Makefile %.mk,$(MAKEFILE_LIST))

## all            the libraries, the atomicq command and the examples, in O (default: build)
## run            install what is missing, build, and run the examples
## arm64-TARGET   cross-build TARGET, such as host or module-6.12, in O/arm64
## clean          remove O

-include $(call find,$(O)/obj $(O)/obj32,*.d)
