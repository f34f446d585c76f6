#!/usr/bin/env bash
# Usage: scripts/image.sh TAG BINARY_FOLDER MODULE BUILDER
# Builds the Dockerfile from programs that are built already.
set -euo pipefail
tag=$1 binaries=$2 module=$3 builder=$4
root=$(dirname "$0")/..

files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
chmod 755 "$files"
"$root/scripts/stage.sh" "$files" "$binaries/vipam" "$binaries/vipam-webhook"
install -D -m 644 "$module" "$files/usr/share/vipam/policy.wasm"
"$builder" build --file "$root/Dockerfile" --build-context "files=$files" --tag "$tag" "$files"
