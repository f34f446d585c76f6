#!/usr/bin/env bash
# Usage: [CA_FILE=FILE] [PLAIN_HTTP=true] [FLAT=true] scripts/publish.sh REGISTRY VERSION MODULE PROGRAMS ARCHITECTURE...
# Pushes the module, the image, and a chart whose defaults name them. PROGRAMS is what scripts/programs.sh laid out.
set -euo pipefail
registry=${1#*://} version=$2 module=$(realpath "$3") programs=$(realpath "$4")
registry=${registry%/}
policy=$registry/policy:v$version image=$registry/vipam charts=$registry/charts
# Docker Hub takes only NAME/REPOSITORY. Helm calls the chart's repository vipam, so the other two get longer names.
[[ $registry != ?(*.)docker.io/* ]] || : "${FLAT:=true}"
[ "${FLAT:-false}" = false ] || policy=$registry/vipam-policy:v$version image=$registry/vipam-image charts=$registry
chart=$(realpath "$(dirname "$0")/../deploy/helm/vipam")

access=("--plain-http=${PLAIN_HTTP:-false}")
[ -z "${CA_FILE:-}" ] || access+=("--ca-file=$(realpath "$CA_FILE")")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
install -D -m 644 "$module" files/usr/share/vipam/policy.wasm

# Prints the descriptor of one architecture's image, for the index. Its configuration is the Dockerfile's.
push_image() {
  local tag=$image:v$version-$1 type=application/vnd.oci.image digest descriptor
  tar --create --file layer.tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=a+rX \
    -C "$programs/$1" . -C "$work/files" ./usr/share
  digest=$(sha256sum layer.tar | cut -d' ' -f1)
  gzip --force --no-name layer.tar
  cat >config.json <<EOF
{"os": "linux", "architecture": "$1", "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]},
 "config": {"Env": ["PATH=/usr/local/bin"], "User": "65532:65532", "Entrypoint": ["vipam"]}}
EOF
  oras push "${access[@]}" "$tag" --config "config.json:$type.config.v1+json" "layer.tar.gz:$type.layer.v1.tar+gzip" >&2
  descriptor=$(oras manifest fetch "${access[@]}" --descriptor "$tag")
  printf '%s,"platform":{"os":"linux","architecture":"%s"}}' "${descriptor%\}}" "$1"
}

echo '{}' >config.json
cp "$module" policy.wasm
oras push "${access[@]}" "$policy" --config config.json:application/vnd.wasm.config.v1+json \
  policy.wasm:application/vnd.wasm.content.layer.v1+wasm

separator=
{
  printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":['
  for architecture in "${@:5}"; do
    printf '%s' "$separator"
    push_image "$architecture"
    separator=,
  done
  printf ']}'
} >index.json
oras manifest push "${access[@]}" "$image:v$version" index.json

# The chart goes last, so that it never names what is not there.
cp -r "$chart" chart
sed -i "s|^module: \"\"|module: registry://$policy|; s|^  repository: \"\"|  repository: $image|" chart/values.yaml
helm package chart >/dev/null
helm push "${access[@]}" "vipam-$version.tgz" "oci://$charts"
echo "Install it with: helm install vipam oci://$charts/vipam -n vipam --create-namespace --set addresses=FIRST-LAST"
