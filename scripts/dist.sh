#!/usr/bin/env bash
# Usage: scripts/dist.sh VERSION LAB PROGRAMS
# Gathers a release in dist/, and proves that it works from a folder outside the checkout.
set -euo pipefail
version=$1 lab=$2 programs=$3
archive() { echo "vipam-$version-$1-unknown-linux-gnu.tar.gz"; }

newest=$(readelf --version-info "$programs"/*/usr/local/bin/* | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
if ! printf '%s\n' "$newest" GLIBC_2.28 | sort -VC; then
  echo "the programs need $newest, which Debian 12 and Ubuntu 22.04 may lack; install micromamba and build them again" >&2
  exit 1
fi

rm -rf dist
mkdir dist
cp annotated-policy.wasm settings.schema.json dist/
tar -czf "dist/$(archive x86_64)" LICENSE -C "$programs/amd64/usr/local/bin" vipam vipam-webhook
tar -czf "dist/$(archive aarch64)" LICENSE -C "$programs/arm64/usr/local/bin" vipam vipam-webhook
helm package deploy/helm/vipam --destination dist >/dev/null
(cd dist && sha256sum -- * >SHA256SUMS)

unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
cp dist/* "$unpacked"
(cd "$unpacked" && sha256sum --check --quiet SHA256SUMS && tar -xzf "$(archive "$(uname -m)")")
VIPAM_ARTIFACTS=$unpacked "$lab" demo
ls -l dist
