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
    # Imports point one way: faces, comm, coll, engine, transport. Each rule names only the layers
    # that the rules above it do not already deny to its files.
    depguard:
      rules:
        beneath-the-faces:
          files:
            - "**/internal/**"
            - "!**/capi/**"
            - "!**/cmd/**"
            - "!$test"
            - "!**/bench/internal/**" # these four are users of the Go face
            - "!**/internal/bench/**"
            - "!**/internal/conformance/**"
            - "!**/internal/inproc/**"
          deny:
            - { pkg: github.com/sluice-mpi/sluice/mpi, desc: imports point down }
            - { pkg: github.com/sluice-mpi/sluice/capi, desc: imports point down }
            - { pkg: github.com/sluice-mpi/sluice/cmd, desc: imports point down }
        beneath-comm:
          files:
            - "**/internal/coll/**"
            - "**/internal/engine/**"
            - "**/internal/match/**"
            - "**/internal/credit/**"
            - "**/internal/cycle/**"
            - "**/internal/slab/**"
            - "**/internal/transport/**"
            - "!$test"
          deny:
            - { pkg: github.com/sluice-mpi/sluice/internal/comm, desc: imports point down }
            - { pkg: github.com/sluice-mpi/sluice/internal/launch, desc: imports point down }
        beneath-coll:
          files:
            - "**/internal/engine/**"
            - "**/internal/match/**"
            - "**/internal/credit/**"
            - "**/internal/cycle/**"
            - "**/internal/slab/**"
            - "**/internal/transport/**"
            - "!$test"
          deny:
            - { pkg: github.com/sluice-mpi/sluice/internal/coll, desc: imports point down }
            - { pkg: github.com/sluice-mpi/sluice/internal/job, desc: imports point down }
        beneath-the-engine:
          files:
            - "**/internal/match/**"
            - "**/internal/credit/**"
            - "**/internal/cycle/**"
            - "**/internal/slab/**"
            - "**/internal/transport/**"
            - "!$test"
          deny:
            - { pkg: github.com/sluice-mpi/sluice/internal/engine, desc: imports point down }
        library:
          files:
            - "**/internal/**"
            - "**/mpi/**"
            - "!**/internal/dynlib/**" # only opt-in packages import it
            - "!**/cmd/**" # these two belong to the command
            - "!**/internal/plot/**"
            - "!$test"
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
