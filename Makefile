# Builds and installs the command, the C library and its Fortran bindings. Go programs need none of this.
#
#   make install PREFIX=$HOME/sluice [DESTDIR=staging]
#   make DIRECT=no ...    the C library enters Go only through cgo
#   make dist    an archive of that tree, in build/
#   make deb     a Debian package, in build/
#
# The installed tree holds no absolute path, so it can be moved.

PREFIX ?= /usr/local
BUILD ?= build
CAPI ?= $(BUILD)/capi

.PHONY: all install manual clean $(BUILD)/sluice $(BUILD)/sluice-ofi
all: $(BUILD)/sluice $(BUILD)/sluice-ofi $(BUILD)/audit.so manual capi fortran

include capi/capi.mk capi/fortran.mk install/packages.mk

$(BUILD)/sluice:
	CGO_ENABLED=0 $(GO) build -buildvcs=false -o $@ ./cmd/sluice

# The same command, dynamically linked so that it can load libfabric.
$(BUILD)/sluice-ofi:
	CGO_ENABLED=0 $(GO) build -buildvcs=false -tags ofi -o $@ ./cmd/sluice

$(BUILD)/audit.so: install/audit.c install/lines.c install/static_tls.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -std=gnu11 -Wall -Wextra -fPIC -shared $^ $(LDFLAGS) -ldl -o $@

manual:
	rm -rf $(BUILD)/man1 && mkdir -p $(BUILD)/man1
	CGO_ENABLED=0 $(GO) run -tags manpages ./cmd/sluice manpages $(BUILD)/man1

completions := bash:bash-completion/completions/sluice zsh:zsh/site-functions/_sluice fish:fish/vendor_completions.d/sluice.fish

# The shell reads the path from its environment, so that spaces and quotes in it stay text.
# Not every shell expands the ~ in PREFIX=~/dir.
install: export tree := $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(subst ^~,,^$(PREFIX)),$(PREFIX))
install: all
	install -d "$$tree/bin" "$$tree/include" "$$tree/lib/pkgconfig" "$$tree/lib/sluice"
	install $(BUILD)/sluice $(BUILD)/sluice-ofi "$$tree/bin"
	install -m 644 $(CAPI_HEADERS) "$$tree/include"
	install $(CAPI_LIBRARIES) "$$tree/lib"
	install $(BUILD)/audit.so "$$tree/lib/sluice"
	for name in mpiexec mpirun mpiexec.hydra mpirun_rsh mpicc mpicxx mpic++; do ln -sf sluice "$$tree/bin/$$name" || exit; done
	ln -sf libmpi.so.12 "$$tree/lib/libmpi.so"
	ln -sf libmpi_abi.so.1 "$$tree/lib/libmpi_abi.so"
	for name in libmpi.so libmpi.so.12 libmpi.so.0 libmpich.so libmpich.so.12; do \
	    ln -sf ../libmpi.so.12 "$$tree/lib/sluice/$$name" || exit; done
	for name in libmpi_abi.so libmpi_abi.so.1; do ln -sf ../libmpi_abi.so.1 "$$tree/lib/sluice/$$name" || exit; done
	sed 's/ @DEFINES@//; s/@LIBRARY@/mpi/' install/sluice.pc.in >"$$tree/lib/pkgconfig/sluice.pc"
	sed 's/@DEFINES@/-DMPI_ABI/; s/@LIBRARY@/mpi_abi/' install/sluice.pc.in >"$$tree/lib/pkgconfig/sluice-abi.pc"
	for name in mpi mpi-c mpi-cxx; do ln -sf sluice.pc "$$tree/lib/pkgconfig/$$name.pc" || exit; done
	install -D -m 644 -t "$$tree/share/man/man1" $(BUILD)/man1/*
	for name in mpiexec mpirun; do ln -sf sluice-run.1 "$$tree/share/man/man1/$$name.1" || exit; done
	for pair in $(completions); do $(BUILD)/sluice completion $${pair%:*} >$(BUILD)/completion && \
	    install -D -m 644 $(BUILD)/completion "$$tree/share/$${pair#*:}" || exit; done
ifdef FORTRAN_LIBRARY
	install -m 644 $(FORTRAN_HEADERS) "$$tree/include"
	install $(FORTRAN_LIBRARY) "$$tree/lib"
	for name in mpifort mpif90 mpif77; do ln -sf sluice "$$tree/bin/$$name" || exit; done
	ln -sf libsluice-fortran.so.1 "$$tree/lib/libmpifort.so"
	ln -sf ../libsluice-fortran.so.1 "$$tree/lib/sluice"
	sed 's/ @DEFINES@//; s/@LIBRARY@/mpifort -lmpi/' install/sluice.pc.in >"$$tree/lib/pkgconfig/sluice-fortran.pc"
	ln -sf sluice-fortran.pc "$$tree/lib/pkgconfig/mpi-fort.pc"
endif

clean:
	rm -rf $(BUILD)
