#!/usr/bin/env bash
# Usage: scripts/stage.sh FOLDER PROGRAM...
# Lays programs out in FOLDER/usr/local/bin with the libraries that they load, for an image that has no base.
set -euo pipefail
folder=$1

for program in "${@:2}"; do
  install -D -m 755 --strip -t "$folder/usr/local/bin" "$program"
  # ldd fails on a static program, which needs nothing.
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true); do
    install -D -m 755 "$library" "$folder$library"
  done
done
