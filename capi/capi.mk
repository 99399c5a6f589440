# Builds the C library. Include it, or run it, from the root of the module:  make -f capi/capi.mk
#
#   $(CAPI)/include/mpi.h, mpi_abi.h
#   $(CAPI)/lib/libmpi.so.12, libmpi_abi.so.1    the two shims, in C
#   $(CAPI)/lib/libsluice-core.so                the Go core, which a shim loads from its own folder

CAPI ?= build/capi
GO ?= go
GO_FOR_BUILD ?= $(GO)
CFLAGS ?= -O2
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# C calls Go directly only where the tests have shown that to work. DIRECT=no makes every call through cgo.
capi_toolchain := $(shell GOARCH=$(GOARCH) $(GO) env GOVERSION GOARCH)
DIRECT ?= $(if $(and $(filter go1.26.% go1.27.%,$(capi_toolchain)),$(filter amd64 arm64,$(capi_toolchain))),yes,no)
capi_direct := $(filter yes,$(DIRECT))

# The build's own tools run here, whatever the library is built for.
capi_run := GOOS= GOARCH= CGO_ENABLED=0 $(GO_FOR_BUILD) run

CAPI_HEADERS := $(CAPI)/include/mpi.h $(CAPI)/include/mpi_abi.h
CAPI_LIBRARIES := $(CAPI)/lib/libmpi.so.12 $(CAPI)/lib/libmpi_abi.so.1 $(CAPI)/lib/libsluice-core.so

capi_shim := $(wildcard capi/shim/*.c)
capi_go := go.mod $(shell find capi/core capi/internal internal -type f ! -name '*_test.go')

# Preemption signals would interrupt the program's own system calls. A caller's pointer may be any number.
# The room that a stack has for signal handlers must stay.
capi_runtime := asyncpreemptoff=1,invalidptr=0,cgocheck=0,updatemaxprocs=0,gcshrinkstackoff=1

# What the core's C files use of Go's.
capi_go_symbols := $(addprefix runtime.,sigtable text etext godebugDefault tlsg) sluice_go_write

.PHONY: capi capi_always
capi: $(CAPI_HEADERS) $(CAPI_LIBRARIES) $(if $(capi_direct),$(CAPI)/checked)

# Each of these files changes when its value does.
$(CAPI)/toolchain: capi_value := $(capi_toolchain)
$(CAPI)/direct: capi_value := $(DIRECT)
$(CAPI)/toolchain $(CAPI)/direct: capi_always
	@mkdir -p $(@D); echo '$(capi_value)' | cmp -s - $@ || echo '$(capi_value)' >$@

# The generator leaves alone what has not changed, so an edit to Go code does not rebuild the shims.
$(CAPI)/generated: $(filter capi/internal/%,$(capi_go))
	$(capi_run) ./capi/internal/gen -out $(CAPI)
	@touch $@

$(CAPI_HEADERS) $(CAPI)/calls.c: $(CAPI)/generated ;

# The core is linked here, not by Go, so that its C files can reach into the runtime: see core/signals.c.
# Go and objcopy pass over a setting or a symbol that a runtime lacks, hence the grep and -z defs.
$(CAPI)/lib/libsluice-core.so: $(CAPI)/generated $(CAPI)/toolchain $(capi_go) capi/capi.mk
	@$(GO) doc runtime | grep -q gcshrinkstackoff || { echo "the C library needs a Go that has GODEBUG=gcshrinkstackoff" >&2; exit 1; }
	CGO_ENABLED=1 $(GO) build -buildmode=c-archive -buildvcs=false -tags sluicecore -overlay $(CAPI)/overlay.json \
	    -ldflags '-w -checklinkname=0 -X runtime.godebugDefault=$(capi_runtime)' -o $(CAPI)/core.a ./capi/core
	$(OBJCOPY) $(addprefix --globalize-symbol=,$(capi_go_symbols)) $(CAPI)/core.a $(CAPI)/core-global.a
	@mkdir -p $(@D)
	$(CC) -shared -Wl,--whole-archive $(CAPI)/core-global.a -Wl,--no-whole-archive $(LDFLAGS) -pthread -ldl -lm \
	    -Wl,--wrap=pthread_create,--wrap=sigaction,--wrap=x_cgo_getstackbound,--version-script=capi/core/exports.map,-z,defs,-z,relro,-z,now,-z,nodelete -o $@

# No direct call may reach the runtime.
$(CAPI)/checked: $(CAPI)/lib/libsluice-core.so
	$(capi_run) ./internal/tools/directcheck -roots '(/face|^main)\.Direct[A-Z]' $<
	@touch $@

$(CAPI)/lib/libmpi_abi.so.1: capi_abi := -DMPI_ABI
$(CAPI)/lib/libmpi.so.12 $(CAPI)/lib/libmpi_abi.so.1: $(CAPI)/calls.c $(CAPI_HEADERS) $(wildcard capi/shim/*) capi/core/bridge.h $(CAPI)/direct
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -std=gnu11 -Wall -Wextra -fPIC -shared $(capi_abi) $(if $(capi_direct),-DSLUICE_DIRECT) -I$(CAPI)/include -Icapi/shim \
	    $(CAPI)/calls.c $(capi_shim) $(LDFLAGS) -Wl,-soname,$(@F) -Wl,-z,nodelete -pthread -ldl -o $@
