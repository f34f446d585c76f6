# Each target installs the tools that it needs into $(VIPAM_TOOLS).
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.NOTPARALLEL:

export VIPAM_TOOLS ?= $(CURDIR)/.tools
export CARGO_TARGET_DIR ?= $(CURDIR)/target
export PATH := $(VIPAM_TOOLS)/bin:$(PATH)

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# The module is built for WASI, which gives it a clock. wasm-bindgen-test runs only on the bare target.
WASI := wasm32-wasip1
WASM := wasm32-unknown-unknown
TOOLS := scripts/tools.sh
CLUSTER_TOOLS := etcd kube-apiserver kubectl helm
# The features are those that rustc uses on this target.
WASM_OPT := wasm-opt -Os -Oz --enable-bulk-memory --enable-nontrapping-float-to-int --enable-sign-ext --enable-mutable-globals \
	--enable-simd
DEBUG := $(CARGO_TARGET_DIR)/debug
RELEASE := $(CARGO_TARGET_DIR)/release
MODULES := $(CARGO_TARGET_DIR)/$(WASI)/module
PROGRAMS ?= $(CARGO_TARGET_DIR)/programs
ARCHITECTURES ?= amd64 arm64

# Cargo knows when the modules are out of date, so it is always asked.
.PHONY: all rust binaries policy.wasm annotated-policy.wasm demo cluster test quick unit-tests wasm-tests e2e-tests \
	node-tests races soak lint fmt generate bench fuzz programs dist publish push image clean

all: annotated-policy.wasm

rust:
	@$(TOOLS) cc rust

# --all-targets keeps dependencies' features as they are in the tests, so that nothing is compiled twice.
binaries: rust
	cargo build --locked --all-targets

policy.wasm: rust
	@$(TOOLS) wasm-opt
	scripts/module.sh rustc --crate-type cdylib
	$(WASM_OPT) $(MODULES)/vipam_policy.wasm -o $@

annotated-policy.wasm: policy.wasm
	cargo run --locked --quiet --profile demo --bin xtask -- annotate policy.wasm $@

demo cluster: annotated-policy.wasm
	@$(TOOLS) $(CLUSTER_TOOLS)
	cargo build --locked --profile demo --bin vipam --bin vipam-webhook --bin vipam-lab
	@$(CARGO_TARGET_DIR)/demo/vipam-lab $@ $(if $(SETTINGS),--settings $(SETTINGS))

test: lint unit-tests wasm-tests e2e-tests node-tests

# --all-targets leaves out the suites that have `test = false`.
lint: rust
	@$(TOOLS) shellcheck actionlint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features vipam-fuzz/targets -- -D warnings
	cargo clippy --locked --workspace --test cluster --test node --features vipam-fuzz/targets -- -D warnings
	cargo clippy --locked --package vipam --test golden --package vipam-policy --lib --target $(WASM) -- -D warnings
	shellcheck .ci/run scripts/*.sh e2e-tests/kwctl/*.bats
	actionlint .github/workflows/*.yml

fmt: rust
	cargo fmt --all

quick: rust
	cargo test --locked --package vipam --lib --test rules -- $(ONLY)

unit-tests: binaries
	@$(TOOLS) helm kubectl
	cargo test --locked

wasm-tests: rust
	@$(TOOLS) node wasm-bindgen-test-runner
	CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner \
		cargo test --locked --package vipam --test golden --target $(WASM)

e2e-tests: annotated-policy.wasm binaries
	@$(TOOLS) $(CLUSTER_TOOLS) helm3 bats
	PATH=$(DEBUG):$$PATH bats e2e-tests/kwctl
	cargo test --locked --test cluster -- --show-output --test-threads=2 $(ONLY)
	$(if $(POLICY_SERVER),cargo test --locked --test cluster -- --ignored --show-output --test-threads=1 recheck:: lasting::,\
		@echo "*** NOT RUN: the recheck and a rebuild on Kubewarden, which need POLICY_SERVER ***")
	$(if $(METALLB_CONTROLLER),cargo test --locked --test cluster -- --ignored migration::)
	$(if $(PROMTOOL),cargo test --locked --test cluster -- --ignored values::the_alerts)

node-tests: annotated-policy.wasm binaries
	@scripts/node-tests.sh $(ONLY)

races: annotated-policy.wasm binaries
	@$(TOOLS) $(CLUSTER_TOOLS)
	cargo test --locked --test cluster -- --nocapture --ignored --test-threads=1 races::measure$(ONLY)

soak: annotated-policy.wasm binaries
	@$(TOOLS) $(CLUSTER_TOOLS)
	cargo test --locked --test cluster -- --nocapture --ignored soak::full

bench: annotated-policy.wasm
	@$(TOOLS) $(CLUSTER_TOOLS)
	scripts/module.sh build --examples
	cargo build --locked --release
	$(RELEASE)/vipam-bench --yardsticks $(MODULES)/examples --chart docs/performance.svg \
		$(if $(CANDIDATE),--candidate $(CANDIDATE)) $(if $(ONLY),--only $(ONLY))
	$(if $(ONLY),,cargo bench --locked --package vipam --bench engine)

fuzz: rust
	@$(TOOLS) cargo-fuzz
	scripts/fuzz.sh $(SECONDS_EACH)

generate: rust
	@$(TOOLS) helm
	cargo run --locked --quiet --package xtask -- generate
	cargo run --locked --quiet --bin vipam -- fixture --settings examples/kubewarden/policy.yaml \
		examples/kubewarden/service.yaml --default-rights --to examples/kubewarden/fixture >/dev/null

programs: rust
	scripts/programs.sh $(PROGRAMS) $(ARCHITECTURES)

dist: annotated-policy.wasm programs
	@$(TOOLS) $(CLUSTER_TOOLS)
	cargo build --locked --profile demo --bin vipam-lab
	scripts/dist.sh $(VERSION) $(CARGO_TARGET_DIR)/demo/vipam-lab $(PROGRAMS)

# Said before the build, which takes long.
ifeq ($(filter publish,$(MAKECMDGOALS))$(REGISTRY),publish)
$(error usage: make publish REGISTRY=registry.example.com/vipam [CA_FILE=FILE] [PLAIN_HTTP=true] [ARCHITECTURES=arm64] [FLAT=true])
endif
publish: annotated-policy.wasm programs
	@$(TOOLS) oras helm
	scripts/publish.sh "$(REGISTRY)" $(VERSION) annotated-policy.wasm $(PROGRAMS) $(ARCHITECTURES)

# The module alone, under any name.
push: annotated-policy.wasm
	@test -n "$(OCI_URL)" || { echo "usage: make push OCI_URL=registry.example.com/vipam/policy [SOURCES=FILE]" >&2; exit 2; }
	@command -v kwctl >/dev/null || { echo "missing: kwctl, from Kubewarden's releases" >&2; exit 1; }
	kwctl push $(if $(SOURCES),--sources-path "$(SOURCES)") annotated-policy.wasm "registry://$(OCI_URL:registry://%=%):v$(VERSION)"

# The programs are built here, so it needs Linux, and pulls nothing. BUILDER may be docker, podman or buildah.
BUILDER ?= docker
image: annotated-policy.wasm
	@test -n "$(IMAGE)" || { echo "usage: make image IMAGE=registry.example.com/vipam/vipam" >&2; exit 2; }
	cargo build --locked --release --package vipam-cli --package vipam-webhook
	scripts/image.sh "$(IMAGE):v$(VERSION)" $(RELEASE) annotated-policy.wasm $(BUILDER)

clean:
	rm -rf $(CARGO_TARGET_DIR) dist policy.wasm annotated-policy.wasm
