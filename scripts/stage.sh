#!/usr/bin/env bash
# Usage: [CROSS_CC=COMPILER] scripts/stage.sh FOLDER PROGRAM...
# Lays programs out in FOLDER/usr/local/bin with the libraries that they load, for an image that has no base.
# Those of another architecture are taken from the compiler that linked them.
set -euo pipefail
folder=$1

# ldd cannot look into another architecture's program. Some loaders search /lib and others /lib64.
stage_foreign_libraries() {
  local path
  for path in $(readelf --program-headers --dynamic "$1" |
    sed -n 's/.*interpreter: \(.*\)\]/\1/p; s|.*(NEEDED).*\[\(.*\)\]|/lib/\1|p'); do
    [ ! -e "$folder$path" ] || continue
    install -D -m 755 "$("$CROSS_CC" -print-file-name="${path##*/}")" "$folder$path"
    stage_foreign_libraries "$folder$path"
  done
}

for program in "${@:2}"; do
  if [ -n "${CROSS_CC:-}" ]; then
    install -D -m 755 -t "$folder/usr/local/bin" "$program"
    ln -sfT lib "$folder/lib64" && mkdir -p "$folder/lib"
    stage_foreign_libraries "$program"
    continue
  fi
  install -D -m 755 --strip -t "$folder/usr/local/bin" "$program"
  # ldd fails on a static program, which needs nothing.
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true); do
    install -D -m 755 "$library" "$folder$library"
  done
done
