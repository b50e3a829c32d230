version: "2"
run:
  build-tags: [hooks, deploy]
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
  settings:
    # The layers of docs/architecture.md. Each rule lists the packages of this module that its files may import.
    depguard:
      rules:
        alone:
          list-mode: lax
          files: ["**/internal/fault/*.go", "**/internal/ddl/*.go", "**/internal/fuzzing/*.go", "**/internal/doubt/*.go", "**/internal/gtid/*.go", "**/internal/invariant/*.go", "!$test"]
          deny: &ours [{pkg: github.com/replicatord/replicatord, desc: a layer imports only those below it}]
        server:
          list-mode: lax
          files: ["**/internal/server/*.go", "**/pkg/fault/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/fault
        definitions:
          list-mode: lax
          files: ["**/pkg/position/*.go", "**/pkg/schema/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/gtid
            - github.com/replicatord/replicatord/internal/server
        rows:
          list-mode: lax
          files: ["**/pkg/change/*.go", "**/internal/lineage/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/pkg/position
            - github.com/replicatord/replicatord/pkg/schema
        values:
          list-mode: lax
          files: ["**/internal/cell/*.go", "**/internal/jsondoc/*.go", "**/internal/keyrange/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/schema
        source:
          list-mode: lax
          files: ["**/internal/source/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/gtid
            - github.com/replicatord/replicatord/internal/keyrange
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/pkg/position
            - github.com/replicatord/replicatord/pkg/schema
        readers:
          list-mode: lax
          files: ["**/pkg/binlog/*.go", "**/pkg/snapshot/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/gtid
            - github.com/replicatord/replicatord/internal/invariant
            - github.com/replicatord/replicatord/internal/jsondoc
            - github.com/replicatord/replicatord/internal/keyrange
            - github.com/replicatord/replicatord/internal/lineage
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/internal/source
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/position
            - github.com/replicatord/replicatord/pkg/schema
        apply:
          list-mode: lax
          files: ["**/pkg/apply/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/invariant
            - github.com/replicatord/replicatord/internal/jsondoc
            - github.com/replicatord/replicatord/internal/route
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/schema
        route:
          list-mode: lax
          files: ["**/internal/route/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/schema
        withheld:
          list-mode: lax
          files: ["**/internal/withheld/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/route
            - github.com/replicatord/replicatord/pkg/position
            - github.com/replicatord/replicatord/pkg/schema
        target:
          list-mode: lax
          files: ["**/internal/target/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/pkg/apply
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/ddl
            - github.com/replicatord/replicatord/internal/doubt
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/route
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/internal/withheld
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/position
            - github.com/replicatord/replicatord/pkg/schema
        verify:
          list-mode: lax
          files: ["**/internal/verify/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/replicatord/replicatord/pkg/apply
            - github.com/replicatord/replicatord/internal/cell
            - github.com/replicatord/replicatord/internal/fault
            - github.com/replicatord/replicatord/internal/keyrange
            - github.com/replicatord/replicatord/internal/route
            - github.com/replicatord/replicatord/internal/server
            - github.com/replicatord/replicatord/pkg/snapshot
            - github.com/replicatord/replicatord/pkg/change
            - github.com/replicatord/replicatord/pkg/schema
        pipeline:
          files: ["**/internal/*/*.go", "**/pkg/*/*.go"]
          deny: [{pkg: github.com/replicatord/replicatord/internal/pipeline, desc: only cmd runs a pipeline}]
        product:
          files: ["**/cmd/*/*.go", "**/internal/*/*.go", "**/pkg/*/*.go", "**/examples/*/*.go"]
          deny:
            - {pkg: github.com/replicatord/replicatord/integration, desc: &tests it is for the tests on real servers}
            - {pkg: github.com/testcontainers, desc: *tests}
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: its reader and decoder lose data}
        fakes:
          files: ["!$test"]
          deny: [{pkg: github.com/replicatord/replicatord/internal/mysqltest, desc: it is for tests}]
        examples:
          files: ["**/examples/*/*.go"]
          deny: [{pkg: github.com/replicatord/replicatord/internal, desc: an embedder cannot import it}]
    gocyclo:
      min-complexity: 30
    gosec:
      excludes:
        - G115 # decoding the binlog is all conversions between integer sizes
        - G201 # identifiers cannot be bound, so all SQL is built with internal/server's quoting
        - G202
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^integration/|_test\.go$
        linters: [gosec] # test code starts programs, and uses seeded randomness
formatters:
  enable: [gofmt]
