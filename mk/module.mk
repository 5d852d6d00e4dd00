# SPDX-License-Identifier: MIT
# The kernel module.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: module load

module:
	@scripts/build-module $(KDIR) $(O)/module/rig $(JOBS) $(KBUILD_ARGS)
	@cp $(O)/module/rig/atomicq.ko $(O)/atomicq.ko

module-%: FORCE
	@kernel=$$(scripts/fetch kernel $*) && \
		scripts/build-module $$kernel/build $(O)/module/$* $(JOBS) $(KBUILD_ARGS)

load: module
	@scripts/load-module $(O)/atomicq.ko

## module         O/atomicq.ko, for the running kernel or the one in KDIR
## module-K       O/module/K/atomicq.ko, for the VM's kernel K: 6.1, 6.12 or debug
## load           insert the module into the running kernel
