.PHONY: build dist demo sandbox prerequisites micromamba test test-deploy test-matrix test-long simulate test-planted chaos soak fuzz bench lint

build:
	CGO_ENABLED=0 go build -buildvcs=true -o bin/replicatord ./cmd/replicatord

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	deploy/packages/dist.sh $(PLATFORMS)

demo:
	go run ./integration/demo

# Two servers to try things on, until Ctrl-C.
sandbox:
	go run ./integration/demo sandbox

# The test packages that run on real servers. Only these know flags such as -matrix and -seed.
SUBJECTS = $(patsubst %/main_test.go,./%,$(wildcard integration/*/main_test.go))

# The tests install their own servers. This fails at once if they could not, and names the command that is needed.
prerequisites:
	@go run ./integration/setup

micromamba:
	go run ./integration/setup micromamba

test: prerequisites
	go test -count=1 -parallel 6 -timeout 1h ./...

# The packages, the image and all under deploy/, installed and run. It needs root on Debian.
test-deploy:
	go test -count=1 -timeout 1h -tags deploy -run TestDeploy ./integration/deploy

# Every variant of each test: all servers, migration paths and seeds.
test-matrix: prerequisites
	go test -count=1 -parallel 4 -timeout 2h $(SUBJECTS) -matrix

# More seeds, and the race detector in the daemon.
test-long:
	go test -count=1 -parallel 4 -timeout 2h ./integration/schema -run TestSeededDDL -seeds 200
	go test -count=1 -parallel 4 -timeout 2h $(SUBJECTS) -run TestSeeded -matrix -seeds 25 -race-daemon

SEED ?= 1
simulate:
	go test -count=1 -timeout 1h -v ./internal/simulator -run TestSeeds -faults 1000000 -seed $(SEED)
	go test -count=1 -timeout 1h -v ./internal/simulator/switchover -run 'TestEachFault|TestSeeds' -stride 1 -seeds 20000 -seed $(SEED)

# The simulator must catch each bug of internal/simulator/testdata/planted.txt.
test-planted:
	go test -count=1 -timeout 1h -v ./internal/simulator -run TestPlantedBugsAreCaught -planted

chaos:
	go test -count=1 -timeout 2h -v ./integration/failover -run 'TestChaos$$' -faults 500 -seed $(SEED) -relays $(or $(RELAYS),2)

soak:
	go test -count=1 -timeout 1h -v ./integration/failover -run TestSoak -soak 30m

FUZZTIME ?= 10m
fuzz:
	go test ./internal/ddl -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/condition -run '^$$' -fuzz FuzzCondition -fuzztime $(FUZZTIME)
	go test ./internal/encoding/jsondoc -run '^$$' -fuzz FuzzStored -fuzztime $(FUZZTIME)
	go test ./pkg/binlog -run '^$$' -fuzz FuzzEvents -fuzztime $(FUZZTIME)
	go test ./pkg/binlog -run '^$$' -fuzz FuzzRows -fuzztime $(FUZZTIME)
	go test ./internal/relay/store -run '^$$' -fuzz FuzzAppend -fuzztime $(FUZZTIME)
	go test ./internal/relay/serve -run '^$$' -fuzz FuzzLogin -fuzztime $(FUZZTIME)
	go test ./internal/relay/serve -run '^$$' -fuzz FuzzCommands -fuzztime $(FUZZTIME)

bench:
	go run ./integration/bench $(BENCH)

# The linter's cache holds absolute paths, so another checkout's would escape the exclusions.
lint:
	GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/lint golangci-lint run ./...
	go vet ./...
	go vet -tags hooks ./cmd/...
