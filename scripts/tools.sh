#!/usr/bin/env bash
# Usage: scripts/tools.sh TOOL...
# Makes each tool runnable from PATH or $VIPAM_TOOLS/bin. It tries PATH, then rustup (for Rust), then conda-forge,
# then the maker's own release. What only a node needs comes from apt-get.
set -euo pipefail

RUST=1.96.0
KUBERNETES=1.34.3
ETCD=3.4.16
HELM=4.2.0
HELM3=3.19.0
ORAS=1.2.3
GCC=14.3.0
GLIBC=2.28
BATS=1.13.0
SHELLCHECK=0.11.0
ACTIONLINT=1.7.12
BINARYEN=121
NODE=26.10.0
CARGO_FUZZ=0.13.2
WASM_BINDGEN=0.2.130 # must match wasm-bindgen in Cargo.lock

WASM=wasm32-unknown-unknown
tools=${VIPAM_TOOLS:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
mkdir -p "$tools/bin"
export PATH="$tools/bin:$PATH"

os=$(uname -s | tr '[:upper:]' '[:lower:]')
case $(uname -m) in
  aarch64 | arm64) arch=arm64 machine=aarch64 node_arch=arm64 ;;
  *) arch=amd64 machine=x86_64 node_arch=x64 ;;
esac

say() { printf 'tools: %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

# link FOLDER PROGRAM...
link() {
  local folder=$1 program
  for program in "${@:2}"; do
    [ -x "$folder/$program" ] || return 1
    ln -sf "$folder/$program" "$tools/bin/$program"
  done
  hash -r
}

# from_conda "PROGRAM..." PACKAGE...
from_conda() {
  local programs client
  read -ra programs <<<"$1"
  local prefix="$tools/conda/${programs[0]}"
  for client in micromamba mamba conda; do
    have "$client" || continue
    say "installing ${*:2} from conda-forge with $client"
    rm -rf "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >&2 &&
      link "$prefix/bin" "${programs[@]}" && return
  done
  return 1
}

# from_release PROGRAM URL [FOLDER_IN_ARCHIVE]
from_release() {
  local folder="$tools/release/$1"
  have curl || return 1
  say "downloading $2"
  mkdir -p "$folder"
  curl --fail --silent --show-error --location --output "$folder/download" "$2" || return 1
  if [ $# -eq 3 ]; then
    tar -xf "$folder/download" -C "$folder" && link "$folder/$3" "$1"
  else
    install -m 755 "$folder/download" "$folder/$1" && link "$folder" "$1"
  fi
}

# from_debian PACKAGE
from_debian() {
  have apt-get && [ "$(id -u)" -eq 0 ] || return 1
  say "installing $1 with apt-get"
  apt-get update -qq >&2 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" >&2
}

rust_is_recent() {
  have cargo && have rustc && printf '%s\n' "$RUST" "$(rustc --version | cut -d' ' -f2)" | sort -VC
}

rust_is_ready() {
  rust_is_recent && [ -d "$(rustc --print sysroot)/lib/rustlib/$WASM" ] &&
    cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1
}

install_rust() {
  local programs=(cargo rustc rustdoc rustfmt cargo-fmt cargo-clippy clippy-driver)
  if have rustup; then
    say "asking rustup for Rust $RUST with $WASM"
    if rust_is_recent && rustup target add "$WASM" 2>/dev/null && rust_is_ready; then return; fi
    # A home of its own leaves the user's toolchains as they are.
    if RUSTUP_HOME="$tools/rustup" rustup toolchain install "$RUST" --no-self-update --profile minimal \
      --component clippy,rustfmt --target "$WASM" >/dev/null 2>&1; then
      link "$tools/rustup/toolchains/$RUST"-*/bin "${programs[@]}" && return
    fi
    say "rustup could not provide it"
  fi
  from_conda "${programs[*]}" "rust=$RUST" "rust-std-$WASM=$RUST"
}

# install_portable_compiler MACHINE
install_portable_compiler() {
  local platform=linux-${1/x86_64/64}
  from_conda "$1-conda-linux-gnu-gcc" "gcc_impl_$platform=$GCC" "sysroot_$platform=$GLIBC"
}

# conda-forge has no standard library of this Rust for WASI or other Linux targets, but it has the source.
install_standard_library() {
  local sysroot client
  sysroot=$(rustc --print sysroot)
  if [[ $sysroot == */toolchains/* ]]; then
    RUSTUP_HOME=${sysroot%/toolchains/*} rustup target add --toolchain "${sysroot##*/}" "$1"
  else
    client=$(command -v micromamba || command -v mamba || command -v conda) && [ -d "$sysroot/conda-meta" ] &&
      "$client" install --yes --quiet --prefix "$sysroot" --override-channels --channel conda-forge "rust-src=$RUST" >&2
  fi
}

is_ready() {
  case $1 in
    rust-std-*)
      local sysroot
      sysroot=$(rustc --print sysroot)
      [ -d "$sysroot/lib/rustlib/${1#rust-std-}" ] || [[ -d $sysroot/conda-meta && -d $sysroot/lib/rustlib/src ]]
      ;;
    rust) rust_is_ready ;;
    wasm-bindgen-test-runner) have "$1" && [[ $("$1" --version) == *" $WASM_BINDGEN" ]] ;;
    cni-plugins) [ -x /usr/lib/cni/ptp ] ;;
    wasi-libc) [ -f /usr/lib/wasm32-wasi/libc.a ] ;;
    *) have "$1" ;;
  esac
}

install_tool() {
  local github=https://github.com kubernetes="https://dl.k8s.io/v$KUBERNETES/bin/$os/$arch"
  case $1 in
    rust) install_rust ;;
    rust-std-*) install_standard_library "${1#rust-std-}" ;;
    *-conda-linux-gnu-gcc) install_portable_compiler "${1%%-*}" ;;
    aarch64-linux-gnu-gcc) from_debian crossbuild-essential-arm64 ;;
    x86_64-linux-gnu-gcc) from_debian crossbuild-essential-amd64 ;;
    oras)
      from_conda "$1" "oras=$ORAS" ||
        from_release "$1" "$github/oras-project/oras/releases/download/v$ORAS/oras_${ORAS}_${os}_$arch.tar.gz" .
      ;;
    kube-apiserver) from_conda "$1" "kubernetes-server=$KUBERNETES" || from_release "$1" "$kubernetes/$1" ;;
    kubelet | kube-proxy | kube-scheduler | kube-controller-manager)
      link "$tools/conda/kube-apiserver/bin" "$1" || from_conda "$1" "kubernetes-server=$KUBERNETES" ||
        from_release "$1" "$kubernetes/$1"
      ;;
    containerd | runc | buildah | docker-registry | wasi-libc) from_debian "$1" ;;
    cni-plugins) from_debian containernetworking-plugins ;;
    ip) from_debian iproute2 ;;
    nft) from_debian nftables ;;
    strip) from_debian binutils ;;
    kubectl) from_conda "$1" "kubernetes-client=$KUBERNETES" || from_release "$1" "$kubernetes/$1" ;;
    etcd)
      from_conda "$1" "etcd=$ETCD" || from_release "$1" \
        "$github/etcd-io/etcd/releases/download/v$ETCD/etcd-v$ETCD-$os-$arch.tar.gz" "etcd-v$ETCD-$os-$arch"
      ;;
    helm)
      from_conda "$1" "kubernetes-helm=$HELM" ||
        from_release "$1" "https://get.helm.sh/helm-v$HELM-$os-$arch.tar.gz" "$os-$arch"
      ;;
    helm3)
      # In a folder of its own, since the program is called helm too.
      mkdir -p "$tools/helm3/bin" && tools=$tools/helm3 HELM=$HELM3 install_tool helm &&
        ln -sf "$tools/helm3/bin/helm" "$tools/bin/helm3"
      ;;
    bats)
      from_conda "$1" "bats-core=$BATS" ||
        from_release "$1" "$github/bats-core/bats-core/archive/refs/tags/v$BATS.tar.gz" "bats-core-$BATS/bin"
      ;;
    shellcheck)
      from_conda "$1" "shellcheck=$SHELLCHECK" || from_release "$1" \
        "$github/koalaman/shellcheck/releases/download/v$SHELLCHECK/shellcheck-v$SHELLCHECK.$os.$machine.tar.xz" \
        "shellcheck-v$SHELLCHECK"
      ;;
    actionlint)
      from_conda "$1" "actionlint=$ACTIONLINT" || from_release "$1" \
        "$github/rhysd/actionlint/releases/download/v$ACTIONLINT/actionlint_${ACTIONLINT}_${os}_$arch.tar.gz" .
      ;;
    wasm-opt)
      from_conda "$1" "binaryen=$BINARYEN" || from_release "$1" \
        "$github/WebAssembly/binaryen/releases/download/version_$BINARYEN/binaryen-version_$BINARYEN-$machine-$os.tar.gz" \
        "binaryen-version_$BINARYEN/bin"
      ;;
    node)
      from_conda "$1" "nodejs=$NODE" || from_release "$1" \
        "https://nodejs.org/dist/v$NODE/node-v$NODE-$os-$node_arch.tar.gz" "node-v$NODE-$os-$node_arch/bin"
      ;;
    wasm-bindgen-test-runner)
      say "building $1 $WASM_BINDGEN"
      CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --debug --force --root "$tools" \
        --bin "$1" "wasm-bindgen-cli@$WASM_BINDGEN"
      ;;
    cargo-fuzz) say "building $1 $CARGO_FUZZ" && cargo install --quiet --debug --root "$tools" "$1@$CARGO_FUZZ" ;;
    cc) return 1 ;;
    *) say "no recipe for $1" && return 1 ;;
  esac
}

for tool in "$@"; do
  is_ready "$tool" || install_tool "$tool" || {
    case $tool in
      rust) say "missing: Rust $RUST or later with $WASM, clippy and rustfmt. Install rustup or micromamba." ;;
      cc) say "missing: a C compiler (cc), which Rust needs to link. Install gcc or clang." ;;
      cni-plugins) say "missing: the CNI plugins in /usr/lib/cni. Debian has them as containernetworking-plugins." ;;
      wasi-libc) say "missing: Debian's package wasi-libc, which conda's Rust needs. Install that, or rustup." ;;
      *) say "missing: $tool. Put it on PATH, or install micromamba or apt-get so that it can be fetched." ;;
    esac
    exit 1
  }
done
