# SPDX-License-Identifier: GPL-2.0-only
# kselftest's targets: all, run_tests, install (INSTALL_PATH) and clean. They work here, and below
# a kernel tree's tools/testing/selftests, where that tree's rules and harness are used.
#
#   ONLY             a regular expression: just the tests whose names match
#   ATOMICQ_SOURCE   the checkout to build from, if this folder was copied out of it

ATOMICQ_SOURCE ?= ..
ONLY ?= .
KSELFTEST := $(realpath $(dir $(firstword \
	$(wildcard $(addsuffix /lib.mk,.. ../.. ../../.. ../../../..)))))

ifeq ($(wildcard $(ATOMICQ_SOURCE)/mk/tests.mk),)
$(error the tests need the rest of atomicq: set ATOMICQ_SOURCE to the absolute path of its checkout)
endif

ifneq ($(KSELFTEST),)

TEST_GEN_FILES := build/collection/files
# The list exists only once the tests are built, so this is expanded late.
TEST_CUSTOM_PROGS = $(shell sed 's|^|$(OUTPUT)/build/collection/|' $(OUTPUT)/build/collection/list)
EXTRA_CLEAN = $(OUTPUT)/build
OVERRIDE_TARGETS := 1

include $(KSELFTEST)/lib.mk

.PHONY: $(TEST_GEN_FILES)
$(TEST_GEN_FILES):
	@$(MAKE) -C $(ATOMICQ_SOURCE) O=$(OUTPUT)/build CC='$(CC)' KSELFTEST=$(KSELFTEST) \
		ONLY='$(value ONLY)' collection

else ifneq ($(KHDR_INCLUDES),)

$(error kselftest cannot follow a link out of its tree: copy this folder there instead)

else

O ?= build
OUTPUT := $(if $(filter /%,$(O)),$(O),$(abspath $(ATOMICQ_SOURCE)/$(O)))
INSTALL_PATH ?= $(OUTPUT)/kselftest_install
forward = @$(MAKE) --no-print-directory -C $(ATOMICQ_SOURCE) O=$(O) ONLY='$(value ONLY)'

.PHONY: all run_tests install clean
all:
	+$(forward) install-selftests INSTALL_PATH=$(OUTPUT)/kselftest DESTDIR=

run_tests: all
	@$(OUTPUT)/kselftest/run_kselftest.sh

install:
	+$(forward) install-selftests INSTALL_PATH=$(abspath $(INSTALL_PATH))

clean:
	rm -rf $(addprefix $(OUTPUT)/,collection kselftest kselftest_install selftests obj/selftests obj32)

endif
