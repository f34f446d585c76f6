#!/usr/bin/env bash
# Usage: scripts/programs.sh FOLDER ARCHITECTURE...
# Builds the programs for Linux on amd64 or arm64, and lays them out in FOLDER/ARCHITECTURE as the image has them.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1
packages=(--locked --release --bin vipam --bin vipam-webhook)

# Prints a C compiler for MACHINE. conda-forge's links against glibc 2.28, so the programs run on older systems too.
compiler() {
  if scripts/tools.sh "$1-conda-linux-gnu-gcc" 2>/dev/null; then
    echo "$1-conda-linux-gnu-gcc"
  elif [ "$1" = "$(uname -m)" ]; then
    echo cc
  else
    scripts/tools.sh "$1-linux-gnu-gcc" && echo "$1-linux-gnu-gcc"
  fi
}

# build MACHINE ROOT
build() (
  target=$1-unknown-linux-gnu
  cc=$(compiler "$1")
  scripts/tools.sh "rust-std-$target"
  name=${target//-/_}
  export "CC_$name=$cc" "AR_$name=$("$cc" -print-prog-name=ar)" "CARGO_TARGET_${name^^}_LINKER=$cc"
  if [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ]; then
    cargo build "${packages[@]}" --target "$target"
  else
    RUSTC_BOOTSTRAP=1 cargo build "${packages[@]}" --target "$target" -Zbuild-std
  fi
  [ "$1" = "$(uname -m)" ] || export CROSS_CC=$cc
  scripts/stage.sh "$2" "$CARGO_TARGET_DIR/$target"/release/{vipam,vipam-webhook}
)

[ "$(uname -s)" = Linux ] || { echo "the programs are built on Linux only" >&2; exit 1; }
for architecture in "${@:2}"; do
  case $architecture in
    amd64) machine=x86_64 ;;
    arm64) machine=aarch64 ;;
    *) echo "unknown architecture $architecture; use amd64 or arm64" >&2; exit 2 ;;
  esac
  root=$folder/$architecture
  rm -rf "$root"
  build "$machine" "$root"
done
