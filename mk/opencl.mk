# SPDX-License-Identifier: MIT
# The OpenCL plug-in, and the programs that it carries as text.

OPENCL_SOURCES := $(wildcard lib/opencl/*.c)
OPENCL_PROGRAMS := $(patsubst %,$(O)/obj/%,$(wildcard lib/opencl/kernels/*.cl))

.PHONY: opencl check-kernels
opencl: $(O)/libatomicq-opencl.so $(O)/libatomicq-bench-opencl.so

# A long long has 128 bits in OpenCL C, so one in core's headers would silently change results.
$(OPENCL_PROGRAMS): $(O)/obj/%: % lib/opencl/kernels/prelude.h
	$(call step,CPP) { cat $(<D)/prelude.h && $(CC) -E -P -x c -undef -nostdinc \
		-D__OPENCL_VERSION__=120 -I$(<D) -Iuapi -I. -MD -MP -MT $@ -MF $@.d $<; } >$@
	@! grep -HiE 'long long|\b[0-9][0-9a-fx]*u?llu?\b' $@

$(OPENCL_PROGRAMS:=.c): %.cl.c: %.cl
	@{ echo 'const char aq_cl_source_$(*F)[] ='; sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $<; echo ';'; } >$@

$(OPENCL_PROGRAMS:=.o): %.o: %.c $(O)/obj/c.flags
	$(call step,CC) $(CC) $(AQ_CFLAGS) -c $< -o $@

$(O)/libatomicq-opencl.so: $(call objects,$(OPENCL_SOURCES)) $(OPENCL_PROGRAMS:=.o) \
		$(O)/obj/plugin.a mk/opencl-plugin.map
	$(call step,LD) $(CC) -shared $(AQ_LDFLAGS) $(if $(SANITIZE),,-Wl,-z,defs) -Wl,-soname,$(@F) \
		-Wl,--version-script,mk/opencl-plugin.map $(inputs) $(OPENCL) -lm -o $@

$(O)/libatomicq-bench-opencl.so: $(call objects,$(call find,tools,*_opencl.c))
	$(call step,LD) $(CC) -shared $(AQ_LDFLAGS) $(if $(SANITIZE),,-Wl,-z,defs) -Wl,-soname,$(@F) \
		$(inputs) $(OPENCL) -o $@

check-kernels:
	@scripts/setup build test opencl kernels
	@$(MAKE) $(JOBS) host opencl $(O)/selftests/api/strategies
	@ATOMICQ_BUILD=$(O) selftests/opencl/kernels

## check-kernels  compile the OpenCL kernels for AMD's and Intel's GPUs, and run them in Oclgrind
## opencl         the part of all that needs OpenCL's headers
