#!/usr/bin/env bash
# Usage: scripts/node-tests.sh [FILTER]
# Runs the tests that need a real node, and says which it cannot run. `make node-tests` calls it.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PATH:/usr/sbin:/sbin"

not_run() { printf '\n*** NOT RUN: %s ***\n\n' "$*"; }

if [ "$(id -u)" -ne 0 ] || ! unshare --net --mount --pid --cgroup --fork true 2>/dev/null; then
  not_run "every test with a node. They need root on Linux, and the right to make namespaces."
  exit 0
fi
scripts/tools.sh etcd kube-apiserver kubectl helm kubelet kube-proxy kube-scheduler kube-controller-manager \
  containerd runc cni-plugins ip nft buildah strip docker-registry oras

skip=()
# needs TEST VARIABLE...
needs() {
  local variable
  for variable in "${@:2}"; do
    if [ -z "${!variable:-}" ]; then
      not_run "$1, which needs ${*:2}"
      skip+=(--skip "$1")
      return
    fi
  done
}
needs kubewarden:: KUBEWARDEN_CONTROLLER POLICY_SERVER AUDIT_SCANNER KUBEWARDEN_CHARTS
needs flux::on_the_webhook FLUX
needs flux::on_kubewarden FLUX KUBEWARDEN_CONTROLLER POLICY_SERVER AUDIT_SCANNER KUBEWARDEN_CHARTS
needs announcers:: KUBE_VIP
needs kube_vip:: KUBE_VIP
needs explain::beside_kube_vip KUBE_VIP
needs migration::from_the_provider KUBE_VIP KUBE_VIP_CLOUD_PROVIDER
needs migration::from_metallb KUBE_VIP METALLB_CONTROLLER
needs released RELEASED_CHECKOUT

cargo test --locked --test node -- --test-threads=1 --show-output "${skip[@]}" "$@"
