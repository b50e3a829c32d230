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
    # The layers of docs/architecture.md. The rule of a layer forbids its packages to the layers that come before it.
    depguard:
      rules:
        data:
          files:
            - "**/internal/{fault,support,ddl,doubt,server}/**"
            - "**/pkg/fault/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/pkg/position$, desc: &layers a package imports only its own layer and those before it}
            - {pkg: github.com/replicatord/replicatord/pkg/schema$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/pkg/change$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/encoding/, desc: *layers}
        rules:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding}/**"
            - "**/pkg/{fault,position,schema,change}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/collation$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/condition$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/mask$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/filter$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/transform$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/translate$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/withheld$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/tablestate$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/objectstate$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/cutoverstate$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/schedule$, desc: *layers}
        sql:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule}/**"
            - "**/pkg/{fault,position,schema,change}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/source$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/pkg/binlog$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/pkg/snapshot$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/pkg/apply$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/target$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/checksum$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/check$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/throttle$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/fence$, desc: *layers}
        settings:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,source,target,checksum,check,throttle,fence}/**"
            - "**/pkg/{fault,position,schema,change,binlog,snapshot,apply}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/config$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/monitoring/, desc: *layers}
        replay:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,source,target,checksum,check,throttle,fence,config,monitoring}/**"
            - "**/pkg/{fault,position,schema,change,binlog,snapshot,apply}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/tableset$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/cascade$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/stream$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/reach$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/replay$, desc: *layers}
        work:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,source,target,checksum,check,throttle,fence,config,monitoring,tableset,cascade,stream,reach,replay}/**"
            - "**/pkg/{fault,position,schema,change,binlog,snapshot,apply}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/discovery$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/withhold$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/copyplan$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/schemachange$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/visibility$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/copier$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/repair$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/verify$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/startpoint$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/until$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/objects$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/cutover$, desc: *layers}
        loop:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,source,target,checksum,check,throttle,fence,config,monitoring,tableset,cascade,stream,reach,replay,discovery,withhold,copyplan,schemachange,visibility,copier,repair,verify,startpoint,until,objects,cutover}/**"
            - "**/pkg/{fault,position,schema,change,binlog,snapshot,apply}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/session$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/relayed$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/startup$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/pipeline$, desc: *layers}
        outer:
          files:
            - "**/internal/{fault,support,ddl,doubt,server,encoding,collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,source,target,checksum,check,throttle,fence,config,monitoring,tableset,cascade,stream,reach,replay,discovery,withhold,copyplan,schemachange,visibility,copier,repair,verify,startpoint,until,objects,cutover,session,relayed,startup,pipeline}/**"
            - "**/pkg/{fault,position,schema,change,binlog,snapshot,apply}/**"
            - "!$test"
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/backend$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/simulator$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/admin$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/reload$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/relay$, desc: *layers}
            - {pkg: github.com/replicatord/replicatord/internal/relay/, desc: *layers}
        connections:
          files:
            - "**/internal/{collation,condition,mask,filter,transform,translate,withheld,tablestate,objectstate,cutoverstate,schedule,tableset,cascade,stream,reach,replay,discovery,withhold,copyplan,schemachange,visibility,copier,repair,verify,startpoint,until,objects,cutover,session,relayed,startup,pipeline}/**"
          deny:
            - {pkg: database/sql, desc: &simulated "the simulator runs this package, so it reaches servers only through an interface"}
            - {pkg: net$, desc: *simulated}
        simulator:
          files: ["!$test", "!**/internal/simulator/**"]
          deny: [{pkg: github.com/replicatord/replicatord/internal/simulator, desc: it is for tests}]
        product:
          files: ["**/cmd/*/*.go", "**/internal/**", "**/pkg/*/*.go", "**/examples/*/*.go"]
          deny:
            - {pkg: github.com/replicatord/replicatord/integration, desc: &tests it is for the tests on real servers}
            - {pkg: github.com/testcontainers, desc: *tests}
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: its reader and decoder lose data}
        fakes:
          files: ["!$test"]
          deny:
            - {pkg: github.com/replicatord/replicatord/internal/support/mysqltest, desc: it is for tests}
            - {pkg: github.com/replicatord/replicatord/internal/relay/storetest, desc: it is for tests}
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
