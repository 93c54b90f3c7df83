VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DIST ?= dist
BUILD = go build -ldflags "-s -w -X main.version=$(VERSION)"
ARCHIVE = lbhealth_$(VERSION)_$(shell go env GOOS)_$(shell go env GOARCH)

# Tests, linters and releases build alike, and so share one cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build demo test test-e2e lint generate dist bench-failover bench-fleet

build:
	$(BUILD) -o bin/lbhealth ./cmd/lbhealth

demo:
	@go run ./testing/demo

test:
	go test -parallel 8 ./...

# The tests spend their time waiting for Octavia, so far more run at once than there are cores.
test-e2e:
	testing/lab/with-lab go test -tags e2e -count 1 -timeout 15m -p 8 -parallel 16 $(ARGS) \
		./testing/contract/... ./testing/e2e/... ./deploy/...

lint:
	go vet -tags e2e ./...
	golangci-lint run ./...
	ruff check testing/lab

generate:
	deploy/generate

dist:
	mkdir -p "$(DIST)/$(ARCHIVE)"
	$(BUILD) -o "$(DIST)/$(ARCHIVE)/lbhealth" ./cmd/lbhealth
	tar -cf - --exclude '*_test.go' README.md docs deploy | tar -xf - -C "$(DIST)/$(ARCHIVE)"
	tar -czf "$(DIST)/$(ARCHIVE).tar.gz" -C "$(DIST)" "$(ARCHIVE)"
	rm -r "$(DIST)/$(ARCHIVE)"

bench-failover:
	testing/lab/with-lab go run ./testing/bench/failover $(ARGS)

bench-fleet:
	go run ./testing/bench/fleet $(ARGS)
