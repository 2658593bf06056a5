GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
CONTROLLER_GEN := go tool -modfile=tools/go.mod controller-gen
ARCH ?= $(shell go env GOHOSTARCH)
APP_VERSION := $(shell sed -n 's/^appVersion: //p' charts/refit/Chart.yaml)
IMAGE ?= localhost/refit:$(APP_VERSION)
IMAGE_FILE ?= bin/refit-image-$(ARCH).tar

.PHONY: build image chart test test-unit test-providers test-realnode build-race test-race build-counterparts soak replay mutants demo screenshot bench scale lint vet generate check-generated

build:
	go build -o bin/refit ./cmd/refit

# .ci/run gives every build these flags for the compiler, so that the image only has to be linked there.
image:
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -buildvcs=false \
		-ldflags='-s -w -X refit.dev/refit/internal/cli.releaseVersion=$(APP_VERSION)' -o bin/linux-$(ARCH)/refit ./cmd/refit
	CGO_ENABLED=0 go -C tools/image run -trimpath . -binary '$(CURDIR)/bin/linux-$(ARCH)/refit' -tag '$(IMAGE)' -out '$(abspath $(IMAGE_FILE))'

# -count=1, because the test cache cannot see the refit binary that the tests build.
# -p 1, because each package under test/ starts control planes of its own.
test: test-unit
	go test -count=1 -p 1 -parallel 4 -timeout 35m ./test/...

test-unit:
	go test ./api/... ./cmd/... ./internal/... ./test/docs ./test/mutants
	go -C tools/image test ./...

# Builds Cluster API and Karpenter, and installs moto, which needs micromamba, mamba or conda. Needs promtool.
test-providers:
	go test -count=1 -p 1 -tags providers -timeout 20m $(addprefix ./test/providers/,clusterapi karpenter awsautoscaling) ./test/prometheus ./test/apiuse ./test/agent ./test/chart ./test/release

# The AWS SDK is not optimised, which saves minutes. It must be watched too: the linker may take
# generic code from any package, and then the detector misses atomic operations. Needs a C compiler.
RACE := -race -gcflags='github.com/aws/...=-N -l -dwarf=false'
RACE_PACKAGES := $(addprefix ./internal/,announce fleetlock kube monitor observe task transport transport/ssh web)
RACE_TESTS := TestEveryStrategyOutlasts|TestTwoEngines|TestLiveView|TestUIFollows|TestHooksOfEachKind|TestForeignText|TestControllerKeeps|TestReplaceMakesBefore|TestARolloutTellsItsStory

build-race:
	CGO_ENABLED=1 go build $(RACE) -buildvcs=false -o bin/refit-race ./cmd/refit

# A process that a test kills has no exit code to tell of a race, so each leaves its reports in a folder.
test-race: build-race
	CGO_ENABLED=1 go test $(RACE) $(RACE_PACKAGES)
	@reports=$$(mktemp -d) && trap 'rm -rf "$$reports"' EXIT && \
	GORACE="log_path=$$reports/race atexit_sleep_ms=0" REFIT_BIN='$(CURDIR)/bin/refit-race' go test -count=1 -parallel 4 -run '$(RACE_TESTS)' ./test/e2e; \
	failed=$$?; ! grep -rh '' "$$reports" && exit $$failed

# Compiles what test-providers would, so that CI can do that while other tests wait.
build-counterparts:
	go -C tools/clusterapi build -buildvcs=false -o /dev/null .
	go -C tools/karpenter build -buildvcs=false -o /dev/null .

# Needs Linux, root and the packages that docs/testing.md lists.
test-realnode:
	go test -count=1 -p 1 -tags realnode -timeout 25m ./test/realnode/...

# SEEDS seeds from FIRST on, on all cores. A failing one names its replay.
FIRST ?= 0
SEEDS ?= 100000
soak:
	go test -count=1 -timeout 0 ./internal/plan -run '^TestSimulation$$' -soak.first $(FIRST) -soak.seeds $(SEEDS)

replay:
	go test -count=1 ./internal/plan -v -run '^TestSimulation$$' -soak.first $(SEED) -soak.seeds 1 -soak.trace

mutants:
	go run ./test/mutants

demo:
	go run ./test/demo

# The picture of refit ui in the README. Needs Chromium.
screenshot:
	go run ./test/screenshot

bench:
	go run ./test/bench $(BENCH_FLAGS)

scale: build
	go run ./test/scale $(SCALE_FLAGS)

# The linter's cache keeps findings with their absolute paths, and looks there for nolint comments.
# So it holds only for one checkout in one place.
lint:
	GOLANGCI_LINT_CACHE='$(CURDIR)/.cache/lint$(CURDIR)' $(GOLANGCI_LINT) run ./...

vet:
	go vet -tags realnode,providers ./...

generate:
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=api/crds
	go run ./docs/generate docs/reference
	@$(MAKE) --no-print-directory chart

# The chart's CRDs and deploy/refit.yaml. Installs Helm, which needs micromamba, mamba or conda.
chart:
	go run ./charts/generate

check-generated:
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir="$$fresh/crds" output:object:dir="$$fresh" && \
	diff -u api/v1alpha1/zz_generated.deepcopy.go "$$fresh/zz_generated.deepcopy.go" && \
	diff -ru -x '*.go' api/crds "$$fresh/crds" && \
	go run ./docs/generate "$$fresh/reference" && diff -ru docs/reference "$$fresh/reference" || { echo 'Generated files are out of date: run make generate' >&2; exit 1; }
	go run ./charts/generate -check
	go mod tidy -diff
