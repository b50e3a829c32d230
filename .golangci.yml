version: "2"
run:
  build-tags: [hooks]
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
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
