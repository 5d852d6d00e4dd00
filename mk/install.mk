# SPDX-License-Identifier: MIT
# Installing, packaging, and the promise of compatibility.

PREFIX ?= /usr/local
bindir ?= $(PREFIX)/bin
libdir ?= $(PREFIX)/lib
includedir ?= $(PREFIX)/include
datadir ?= $(PREFIX)/share
INSTALL_PATH ?= $(O)/kselftest_install

INSTALL_ENV = $(foreach name,O VERSION SONAME DESTDIR PREFIX bindir libdir includedir datadir,\
	$(name)='$($(name))')

.PHONY: install install-dkms install-selftests uninstall uninstall-dkms
.PHONY: deb check-install check-rig check-fresh check-abi record-abi

install: all
	@$(INSTALL_ENV) packaging/install add library mpi tools

install-dkms:
	@$(INSTALL_ENV) packaging/install add dkms

uninstall:
	@$(INSTALL_ENV) packaging/install remove library mpi tools

uninstall-dkms:
	@$(INSTALL_ENV) packaging/install remove dkms

install-selftests:
	@scripts/setup build test
	@$(MAKE) $(JOBS) rig-tests
	@ATOMICQ_BUILD=$(O) selftests/run.d/install $(DESTDIR)$(abspath $(INSTALL_PATH)) '$(value ONLY)'

deb: DEB_ARCH = $(filter arm64,$(ARCH))
deb: DEB_NVCC = $(if $(DEB_ARCH),,$(if $(filter x86_64,$(shell uname -m)),$(DIST_NVCC)))
deb:
	@scripts/setup build package $(if $(DEB_ARCH),,mpi)
	@nvcc=$(DEB_NVCC) && packaging/build-debs $(O)/deb "$$nvcc" '$(DIST_ARCH)' $(DEB_ARCH)

check-install: deb
	@scripts/setup test vm
	@$(MAKE) $(JOBS) host-tests
	@ATOMICQ_BUILD=$(O) selftests/install/check

check-rig:
	@scripts/setup build test vm rig
	@$(MAKE) $(JOBS) NVCC= rig-tests module-6.12
	@export ATOMICQ_BUILD=$(O) NVCC=; set -e; \
		for test in warning own-kernel systemd; do selftests/rig/$$test; done; \
		for version in '' 6.1 6.12; do selftests/rig/kselftest $$version; done

check-fresh:
	@scripts/setup fresh
	@rm -rf $(O)/fresh
	@selftests/rig/fresh $(O)/fresh

check-abi record-abi: %-abi: $(O)/libatomicq.so
	@scripts/setup abi
	@selftests/abi/run $* $<

## install        the libraries, headers, command and manual; PREFIX, DESTDIR, libdir and so on
## install-dkms   the module's source, for DKMS
## uninstall, uninstall-dkms   remove what those two installed
## install-selftests   a kselftest folder, INSTALL_PATH, to run on a rig
## deb            Debian packages, in O/deb; with ARCH=arm64, cross-built
## check-install  build and run programs against the packages, and against make install
## check-rig      try kselftest's rules, the systemd unit and vm --kernel FOLDER
## check-fresh    as root: make run, make check and the arm64 packages, in a new Debian 12
## check-abi      compare the library's ABI and the uapi with their baselines; record-abi renews them
