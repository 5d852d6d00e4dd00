# SPDX-License-Identifier: GPL-2.0-only

atomicq-sources := $(filter-out %/probes.c,$(sort $(wildcard $(src)/driver/*.c $(src)/core/*.c)))

obj-m := atomicq.o
atomicq-y := $(patsubst $(src)/%.c,%.o,$(atomicq-sources))

ccflags-y := -I$(src) -I$(src)/uapi -I$(obj)
CFLAGS_driver/drv.o := -DATOMICQ_VERSION='"$(shell cat $(src)/VERSION)"'

# Each section of probes.c that compiles defines its name for compat.h. The file must compile
# with no section chosen, or a broken build would pass for a kernel that has nothing.
quiet_cmd_probe = PROBE   $@
      cmd_probe = \
	try() { $(CC) $(filter-out -Wp%,$(c_flags)) -fsyntax-only "$$@" $<; }; \
	try; \
	for name in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
		if try -DPROBE_$$name 2>/dev/null; then echo "$(pound)define HAVE_$$name"; fi; \
	done >$@

$(obj)/probed.h: $(src)/driver/probes.c $(objtree)/include/generated/autoconf.h FORCE
	$(if $(CONFIG_DRM_GEM_SHMEM_HELPER),,$(error atomicq needs a kernel with \
		CONFIG_DRM_GEM_SHMEM_HELPER. It has no prompt; a driver such as CONFIG_DRM_VGEM selects it))
	$(call if_changed,probe)

$(addprefix $(obj)/,$(atomicq-y)): $(obj)/probed.h
targets += probed.h
