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
    # Imports point down the table in docs/architecture.md. There is a rule for each row, in its order: only that row
    # and those above may import its packages. A folder that no rule names may import nothing of this module.
    depguard:
      rules:
        beneath-tests:
          files: [&test "!$test", &programs "!${base-path}/{cmd,bench,examples,install}/**",
            &tests "!${base-path}/internal/{conformance,testbed,clustertest,endurance}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/conformance
            - pkg: github.com/sluice-mpi/sluice/internal/testbed
            - pkg: github.com/sluice-mpi/sluice/internal/clustertest
            - pkg: github.com/sluice-mpi/sluice/internal/endurance
        beneath-tools:
          files: [*test, *programs, *tests,
            &tools "!${base-path}/internal/{bench,tune,plot}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/bench
            - pkg: github.com/sluice-mpi/sluice/internal/tune
            - pkg: github.com/sluice-mpi/sluice/internal/plot
        beneath-launch:
          files: [*test, *programs, *tests, *tools,
            &launch "!${base-path}/internal/{launch,install}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/launch
            - pkg: github.com/sluice-mpi/sluice/internal/install
        beneath-faces:
          files: [*test, *programs, *tests, *tools, *launch,
            &faces "!${base-path}/{mpi,capi}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/mpi
            - pkg: github.com/sluice-mpi/sluice/capi
        beneath-job:
          files: [*test, *programs, *tests, *tools, *launch, *faces,
            &job "!${base-path}/internal/{job,inproc}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/job
            - pkg: github.com/sluice-mpi/sluice/internal/inproc
        beneath-monitor:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job,
            &monitor "!${base-path}/internal/{monitor,record,status}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/monitor
            - pkg: github.com/sluice-mpi/sluice/internal/record
            - pkg: github.com/sluice-mpi/sluice/internal/status
        beneath-boot:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor,
            &boot "!${base-path}/internal/{boot,pmi}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/boot
            - pkg: github.com/sluice-mpi/sluice/internal/pmi
        beneath-rma:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot,
            &rma "!${base-path}/internal/{rma,file}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/rma
            - pkg: github.com/sluice-mpi/sluice/internal/file
        beneath-comm:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma,
            &comm "!${base-path}/internal/{comm,attr,info,compound}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/comm
            - pkg: github.com/sluice-mpi/sluice/internal/attr
            - pkg: github.com/sluice-mpi/sluice/internal/info
            - pkg: github.com/sluice-mpi/sluice/internal/compound
        beneath-coll:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm,
            &coll "!${base-path}/internal/{coll,op}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/coll
            - pkg: github.com/sluice-mpi/sluice/internal/op
        beneath-engine:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll,
            &engine "!${base-path}/internal/engine/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/engine
        beneath-report:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll, *engine,
            &report "!${base-path}/internal/{report,trace,deadlock,callers}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/report
            - pkg: github.com/sluice-mpi/sluice/internal/trace
            - pkg: github.com/sluice-mpi/sluice/internal/deadlock
            - pkg: github.com/sluice-mpi/sluice/internal/callers
        beneath-credit:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll, *engine, *report,
            &credit "!${base-path}/internal/{credit,cycle,match}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/credit
            - pkg: github.com/sluice-mpi/sluice/internal/cycle
            - pkg: github.com/sluice-mpi/sluice/internal/match
        beneath-transport:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll, *engine, *report, *credit,
            &transport "!${base-path}/internal/{transport,pace}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/transport
            - pkg: github.com/sluice-mpi/sluice/internal/pace
        beneath-datatype:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll, *engine, *report, *credit, *transport,
            &datatype "!${base-path}/internal/{datatype,slab,cacheline}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/internal/datatype
            - pkg: github.com/sluice-mpi/sluice/internal/slab
            - pkg: github.com/sluice-mpi/sluice/internal/cacheline
        in-no-row:
          files: [*test, *programs, *tests, *tools, *launch, *faces, *job, *monitor, *boot, *rma, *comm, *coll, *engine, *report, *credit, *transport, *datatype,
            "!${base-path}/internal/{params,fault,cpuset,thread,sharedmem,dynlib}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/
        opt-in: # these link a program dynamically
          files: [*test, *programs, *tests,
            "!${base-path}/{mpi/ofi,mpi/pmix,capi,internal/boot/pmix,internal/transport/ofi/libfabric}/**"]
          deny:
            - pkg: github.com/sluice-mpi/sluice/mpi/ofi
            - pkg: github.com/sluice-mpi/sluice/mpi/pmix
            - pkg: github.com/sluice-mpi/sluice/internal/boot/pmix
            - pkg: github.com/sluice-mpi/sluice/internal/transport/ofi/libfabric
            - pkg: github.com/sluice-mpi/sluice/internal/dynlib
        library: # has no dependency but x/sys; plot belongs to the command
          files: [*test, *programs, "!${base-path}/internal/{plot,dynlib}/**"]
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
