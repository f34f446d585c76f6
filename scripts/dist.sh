#!/usr/bin/env bash
# Usage: scripts/dist.sh VERSION BINARY_FOLDER
# Gathers a release in dist/, and proves that it works from a folder outside the checkout.
set -euo pipefail
version=$1 binaries=$2
archive="vipam-$version-$(rustc --print host-tuple).tar.gz"

rm -rf dist
mkdir dist
cp annotated-policy.wasm settings.schema.json dist/
tar -czf "dist/$archive" LICENSE -C "$binaries" vipam vipam-webhook
helm package deploy/helm/vipam --destination dist >/dev/null
(cd dist && sha256sum -- * >SHA256SUMS)

unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
cp dist/* "$unpacked"
(cd "$unpacked" && sha256sum --check --quiet SHA256SUMS && tar -xzf "$archive")
VIPAM_ARTIFACTS=$unpacked "$binaries/vipam-lab" demo
ls -l dist
