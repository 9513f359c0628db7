VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
GOLANGCI_LINT ?= golangci-lint
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DOCKER ?= docker
IMAGE ?= localhost/podhook:dev
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
OUT := bin

# One set of flags for every build, so that all share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false $(MORE_GOFLAGS)

# The agent runs in pods, so there is none for macOS.
BINARIES = podhook $(if $(filter darwin,$(shell go env GOOS)),,podhook-agent)

.PHONY: install image dist kind kind-down
.PHONY: build test unit smoke e2e e2e-vm e2e-vm-short parity parity-short differential lifecycle wine vet lint demo bench chaos clean

build: ## Static bin/podhook and bin/podhook-agent
	go build -ldflags '-s -w -X github.com/podhook/podhook/hook/version.release=$(VERSION)' -o $(OUT)/ $(BINARIES:%=./cmd/%)

install: build ## The binaries into PREFIX/bin
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 755 $(BINARIES:%=$(OUT)/%$(shell go env GOEXE)) "$(DESTDIR)$(BINDIR)/"

image: ## podhook's image, as IMAGE
	$(DOCKER) build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

dist: ## An archive for each of PLATFORMS, and their checksums, in dist/
	MAKE=$(MAKE) .ci/dist $(VERSION) $(PLATFORMS)

kind: image ## A kind cluster with two workers, two storage classes and IMAGE
	DOCKER=$(DOCKER) examples/kind/cluster.sh up $(IMAGE)

kind-down:
	DOCKER=$(DOCKER) examples/kind/cluster.sh down

test: unit smoke ## Unit tests, and the smoke suite on a real cluster

# `vet` runs the whole of go vet. A test would analyse every dependency again for its few checks.
unit: ## Unit tests with the race detector; no cluster
	CGO_ENABLED=1 go test -vet=off -race ./...

CLUSTER_TEST := go -C test test -vet=off -p 1 -count 1 -timeout 25m
# One test of each kind of job: every strategy, both CI systems, services, actions, a wait and a cancel.
SMOKE := ^Test(Start|JobPod|AutoFollowsTheRunnersVolume|CommandFilesComeBack|ExitCodeIsTheStepsWithNoNoise|Actions|Services|ContainerActionCommand|Cancel|GitLabPipeline|PermanentFailuresEndTheWait|DoctorOnHealthyRunner)$$

smoke: ## Compatibility with the last release, and the end-to-end tests in SMOKE
	$(CLUSTER_TEST) ./compat
	$(CLUSTER_TEST) ./e2e -run '$(SMOKE)'

e2e: ## The other end-to-end tests, and the test cluster's own
	$(CLUSTER_TEST) $$(go -C test list ./... | grep -v '/compat$$') -skip '$(SMOKE)'

# The VM has one emulated processor, so more tests at once would only slow each other.
VM_TEST := go -C test test -vet=off -count 1 -tags vm -timeout 60m ./e2e -parallel 3 -run

e2e-vm: ## Jobs on NFS, SMB and cgroup v2, in a VM node of the embedded cluster; needs root and Debian
	$(VM_TEST) '^TestVM'

e2e-vm-short: ## The part of e2e-vm that CI runs
	$(VM_TEST) '^TestVMGitHub/nfs-two-mounts/user|^TestVMGitHub/nfs-squashed/no-container|^TestVMGitLab/smb/root|^TestVMOutOfMemory/gitlab-shared'

# JOB/CASE, each a regular expression.
PARITY ?= .

parity: ## Workflows on Docker and under each strategy, compared; PARITY=JOB/CASE selects cases
	$(CLUSTER_TEST) -tags parity ./e2e -run '^TestParity/$(PARITY)'

parity-short: PARITY = ^(git|services|no-container)$$
parity-short: parity ## The part of parity that CI runs

differential: ## GitLab jobs under both the Kubernetes executor and podhook; needs GITLAB_RUNNER
	$(CLUSTER_TEST) -tags differential ./e2e -run '^TestDifferential'

lifecycle: ## The embedded cluster's clean-up after Ctrl-C and crashes; needs root
	go -C test test -vet=off -count 1 -tags lifecycle ./cmd/cluster

wine: ## The Windows agent's tests, under Wine
	test/wine/go-test -vet=off -count 1 ./cmd/podhook-agent

WINDOWS_PACKAGES := ./cmd/podhook-agent ./hook/agent/process ./hook/agent/server

vet: ## go vet, also of the Windows agent
	go vet ./...
	GOOS=windows go vet $(WINDOWS_PACKAGES)
	go -C test vet -tags lifecycle,vm,differential,parity ./...

# The linter caches findings by a package's content but with absolute paths, and then looks there
# for the //nolint lines. Shared with another checkout, it would judge this one by that one's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
lint: vet ## go vet, golangci-lint and tidy modules
	$(GOLANGCI_LINT) run ./...
	GOOS=windows $(GOLANGCI_LINT) run $(WINDOWS_PACKAGES)
	cd test && $(GOLANGCI_LINT) run --build-tags lifecycle,vm,differential,parity ./...
	go mod tidy -diff
	go -C test mod tidy -diff

demo: ## Run a sample job under each strategy, and two on a volume pool
	go -C test run ./cmd/demo

bench: ## Print the benchmark's table; BENCH_FLAGS=-help lists its options
	go -C test run ./cmd/bench $(BENCH_FLAGS)

chaos: ## Run jobs under faults and load; CHAOS_FLAGS=-help lists its options
	go -C test run ./cmd/chaos $(CHAOS_FLAGS)

clean:
	rm -rf bin dist .cache
