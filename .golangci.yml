version: "2"

run:
  build-tags:
    - browser
    - cluster
    - ctest
    - endurance
    - exhaustive
    - fortran
    - installed
    - manpages
    - mpich
    - nfs
    - ofi
    - packaging
    - prebuilt
    - probes

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  exclusions:
    presets:
      - std-error-handling
  settings:
    # Imports point down the table in docs/architecture.md. There is a rule for each floor, in its order: only that floor
    # and those above may import its packages. A folder that no rule names may import nothing of this module.
    depguard:
      rules:
        beneath-testing:
          files: [&test "!$test", &programs "!${base-path}/{cmd,bench,examples,install}/**",
            &tests "!${base-path}/internal/testing/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/testing
        beneath-tools:
          files: [*test, *programs, *tests,
            &tools "!${base-path}/internal/tools/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/tools
        beneath-faces:
          files: [*test, *programs, *tests, *tools,
            &faces "!${base-path}/{mpi,capi}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/mpi
            - pkg: github.com/sluice-mpi/sluice/capi
        beneath-launch:
          files: [*test, *programs, *tests, *tools, *faces,
            &launch "!${base-path}/internal/launch/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/launch
        beneath-rma:
          files: [*test, *programs, *tests, *tools, *faces, *launch,
            &rma "!${base-path}/{internal/rma,internal/file}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/rma
            - pkg: github.com/sluice-mpi/sluice/internal/file
        beneath-comm:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma,
            &comm "!${base-path}/internal/comm/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/comm
        beneath-coll:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm,
            &coll "!${base-path}/internal/coll/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/coll
        beneath-diagnose:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm, *coll,
            &diagnose "!${base-path}/internal/diagnose/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/diagnose
        beneath-p2p:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm, *coll, *diagnose,
            &p2p "!${base-path}/internal/p2p/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/p2p
        beneath-transport:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm, *coll, *diagnose, *p2p,
            &transport "!${base-path}/internal/transport/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/transport
        beneath-datatype:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm, *coll, *diagnose, *p2p, *transport,
            &datatype "!${base-path}/internal/datatype/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/datatype
        on-no-floor:
          files: [*test, *programs, *tests, *tools, *faces, *launch, *rma, *comm, *coll, *diagnose, *p2p, *transport, *datatype,
            "!${base-path}/internal/base/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/
        opt-in: # these link a program dynamically
          files: [*test, *programs, *tests,
            "!${base-path}/{mpi/ofi,mpi/pmix,capi,internal/launch/boot/pmix,internal/transport/ofi/libfabric}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/mpi/ofi
            - pkg: github.com/sluice-mpi/sluice/mpi/pmix
            - pkg: github.com/sluice-mpi/sluice/internal/launch/boot/pmix
            - pkg: github.com/sluice-mpi/sluice/internal/transport/ofi/libfabric
            - pkg: github.com/sluice-mpi/sluice/internal/base/dynlib
        launcher: # these lead to yamux
          files: [*test, *programs, "!${base-path}/internal/launch/*.go"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/launch$
            - pkg: github.com/sluice-mpi/sluice/internal/launch/link
        library: # has no dependency but x/sys; plot and link belong to the command, and directcheck to the build
          files: [*test, *programs, "!${base-path}/internal/{tools/plot,tools/directcheck,launch/link,base/dynlib}/**"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/sys
            - github.com/sluice-mpi/sluice

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
