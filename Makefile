.PHONY: build demo test test-long bench lint

build:
	CGO_ENABLED=0 go build -o bin/replicatord ./cmd/replicatord

demo:
	go run ./integration/demo

test:
	go test -count=1 -parallel 4 -timeout 20m ./...

# More seeds, with the race detector in the daemon.
test-long:
	go test -count=1 -parallel 4 -timeout 2h ./integration -run 'TestSeeded' -seeds 25 -race-daemon

bench:
	go run ./integration/bench $(BENCH)

lint:
	golangci-lint run ./...
	go vet ./...
	go vet -tags hooks ./cmd/...
