# SPDX-License-Identifier: MIT
# The kernel module.

KDIR ?= /lib/modules/$(shell uname -r)/build
KBUILD_OPTIONS = $(JOBS) $(foreach name,ARCH CROSS_COMPILE,$(if $($(name)),$(name)='$($(name))')) \
	$(if $(WERROR),,KCFLAGS=) $(KBUILD_ARGS)

.PHONY: module load

module:
	@scripts/build-module $(KDIR) $(O)/module/rig $(KBUILD_OPTIONS)
	@cp $(O)/module/rig/atomicq.ko $(O)/atomicq.ko

module-%: FORCE
	@kernel=$$(scripts/fetch kernel $* $(filter arm64,$(ARCH))) && \
		scripts/build-module $$kernel/build $(O)/module/$* $(KBUILD_OPTIONS)

load: module
	@scripts/load-module $(O)/atomicq.ko

## module         O/atomicq.ko, for the running kernel or the one in KDIR; ARCH, CROSS_COMPILE
## module-K       O/module/K/atomicq.ko, for the VM's kernel K: 6.1, 6.12 or debug
## load           insert the module into the running kernel
