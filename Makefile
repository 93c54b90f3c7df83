# A tag, or else a version that Helm takes too.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-dev$$(git describe --always --dirty --exclude '*' 2>/dev/null | sed 's/^/.g/'))
DIST ?= dist
# The repository that the chart and install.yaml name. PUSH=REGISTRY/NAME stands for it, and pushes the image there.
IMAGE ?= lbhealth
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)

# Tests, linters and releases build alike, and so share one cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build image chart dist release demo generate lint vulncheck record-release
.PHONY: test test-race test-e2e e2e-on-lab test-debian13 test-capo test-scouts test-release bench-failover bench-ovn bench-fleet
.PHONY: bench-upgrade bench-upgrade-ovn bench-upgrade-capi

build:
	go build -ldflags "-s -w -X main.version=$(VERSION)" -o bin/lbhealth ./cmd/lbhealth

REPOSITORY = $(or $(PUSH),$(IMAGE))
REVISION = $(shell git rev-parse HEAD 2>/dev/null)

# An OCI archive for this machine's architecture. It needs only Go.
image:
	@go run ./deploy/release/image -version '$(VERSION)' -repository '$(REPOSITORY)' -revision '$(REVISION)' -epoch '$(SOURCE_DATE_EPOCH)' \
		-dist '$(DIST)' $(if $(PUSH),-push) archive

# chart is the packaged chart, install.yaml and agent.yaml, and needs Helm. dist is an archive of the command for this machine, and needs GoReleaser.
# release is all that a tag publishes, and needs both and syft.
chart dist release:
	@VERSION='$(VERSION)' IMAGE='$(REPOSITORY)' REVISION='$(REVISION)' SOURCE_DATE_EPOCH='$(SOURCE_DATE_EPOCH)' \
		DIST='$(DIST)' PUSH='$(PUSH)' PLATFORMS='$(PLATFORMS)' deploy/release/package $@

demo:
	@go run ./testing/demo

# The target lint runs go vet. With the other flags that go test gives it, it would go through every dependency again.
TEST = go test -vet=off
test:
	$(TEST) -parallel 8 ./...

# The packages that start goroutines, or are shared between them. The race detector needs cgo, and so gcc.
CONCURRENT = $(wildcard $(addprefix pkg/,agent capo cli controller engine handshake health metrics octavia probe recovery rollout route watch))
test-race:
	CGO_ENABLED=1 $(TEST) -race -short -parallel 8 $(CONCURRENT:%=./%/...)

test-e2e:
	testing/lab/with-lab $(MAKE) --no-print-directory e2e-on-lab

# The Debian 13 tree is made on first use, and kept.
DEBIAN13 ?= /var/tmp/debian13
test-debian13:
	LBHEALTH_DEBIAN13=$(DEBIAN13) testing/lab/with-lab $(MAKE) --no-print-directory e2e-on-lab

# Each of the two names bin/manager in a source tree of that release of CAPO.
test-capo:
	$(if $(CAPO_0_14)$(CAPO_0_15),,$(error give CAPO_0_14=PATH, CAPO_0_15=PATH or both))
	CAPO_0_14=$(abspath $(CAPO_0_14)) CAPO_0_15=$(abspath $(CAPO_0_15)) \
		testing/lab/with-lab $(TEST) -tags e2e -count 1 -timeout 40m -parallel 3 -run TestRealCAPO $(ARGS) ./testing/e2e/controller

# About 35 minutes.
test-scouts:
	testing/lab/with-lab $(TEST) -tags e2e -count 1 -timeout 90m -parallel 7 -v ./testing/e2e/controller -run TestScoutsMake -scout-runs 20

# Compiles for four platforms, and downloads the CRDs of Flux and Argo CD.
test-release:
	$(TEST) -tags e2e -count 1 -timeout 60m $(ARGS) ./deploy -run 'TestRelease|TestAgainstCRDs' -whole

# The tests mostly wait for Octavia, so far more run at once than there are cores.
# Those that compare durations go first, while it is not crowded.
E2E = $(TEST) -tags e2e -count 1 -timeout 25m -p 4 $(ARGS)
# These need a quiet lab. The first tells where a request went by how long it took, and in the second a write must land before the monitor ejects the servers.
QUIET = 'TestASwapSendsNoClientToAnEjectedMember|TestASharedFaultBesideADeadMemberCostsNoRequest'

e2e-on-lab:
	$(E2E) -skip $(QUIET) -parallel 16 ./testing/e2e/monitoring ./testing/e2e/ovn ./testing/e2e/agent ./testing/contract ./deploy
	$(E2E) -run $(QUIET) ./testing/e2e/cli ./testing/e2e/monitoring
	$(E2E) -skip $(QUIET) -parallel 10 ./testing/e2e/cli ./testing/e2e/controller

# golangci-lint caches findings with their paths, so a cache that two checkouts share gives false ones.
lint:
	go vet -tags e2e ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run ./...
	ruff check testing/lab
	actionlint .github/workflows/*.yaml

# It asks Go's vulnerability database, so it needs the internet.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./...

# Renews the chart that the upgrade test starts from.
record-release:
	$(if $(RELEASE),,$(error give the released commit, as RELEASE=COMMIT))
	git archive --output testing/released/chart.tgz --prefix lbhealth/ $(RELEASE):deploy/chart

generate:
	go test ./deploy ./pkg/cli -run Generated -update
	deploy/generate

bench-failover:
	testing/lab/with-lab go run ./testing/bench/failover $(ARGS)

bench-ovn:
	LBHEALTH_DEBIAN13=$(DEBIAN13) testing/lab/with-lab go run ./testing/bench/failover -provider ovn -json bin/ovn.json -log bin/ovn.log $(ARGS)

bench-fleet:
	go run ./testing/bench/fleet $(ARGS)

bench-upgrade:
	testing/bench/upgrade/run $(ARGS)

bench-upgrade-ovn:
	LBHEALTH_DEBIAN13=$(DEBIAN13) testing/bench/upgrade/run -provider ovn -contender agent -scenario replace -json bin/upgrade-ovn.json $(ARGS)

# CAPI_1_12 names bin/manager in a source tree of Cluster API 1.12, with the two kubeadm managers beside it.
bench-upgrade-capi:
	$(if $(and $(CAPI_1_12),$(CAPO_0_14)),,$(error give CAPI_1_12=PATH and CAPO_0_14=PATH))
	testing/bench/upgrade/run -capi $(abspath $(CAPI_1_12)) -capo $(abspath $(CAPO_0_14)) -json bin/upgrade-capi.json $(ARGS)
