#!/usr/bin/env bats
# Each test has `vipam fixture` write a request and its session for cluster.yaml, and runs the command that it prints.

LAN='pools: [{name: lan, addresses: [192.0.2.10-192.0.2.11]}]'
RECHECK="$LAN, recheck: {serviceAccount: {namespace: kubewarden, name: policy-server}}"
ADMITTED='type: LoadBalancer, clusterIPs: [10.96.0.11], loadBalancerIP'

setup_file() {
  export KWCTL=${KWCTL:-$(type -P kwctl || true)}
  echo "# host: ${KWCTL:-the stand-in from vipam-lab, NOT kwctl. Set KWCTL to use the real one.}" >&3
}

setup() {
  root=$(realpath "$BATS_TEST_DIRNAME/../..")
  cd "$BATS_TEST_TMPDIR" || return
}

kwctl() {
  if [ -z "$KWCTL" ]; then
    vipam-lab "$@"
    return
  fi
  # With a trust configuration of its own, kwctl does not call Sigstore.
  echo '{}' >"$BATS_TEST_TMPDIR/sigstore.json"
  "$KWCTL" "$1" --sigstore-trust-config "$BATS_TEST_TMPDIR/sigstore.json" "${@:2}"
}

# service SPEC [METADATA]
service() {
  echo "{apiVersion: v1, kind: Service, metadata: {name: web, ${2:-}}, spec: {ports: [{port: 80}], $1}}"
}

# admit SETTINGS SPEC [FLAG...]
admit() {
  echo "{$1}" >settings.yaml
  eval "$(service "$2" | vipam fixture - --settings settings.yaml --services "$BATS_TEST_DIRNAME/cluster.yaml" \
    --to "a fixture" --module "$root/annotated-policy.wasm" "${@:3}" 2>vipam.log)"
}

made_no_host_call() {
  [ "$(cat "a fixture/session.yml")" = "[]" ]
}

patch_of() {
  sed -n 's/.*"patch":"\([^"]*\)".*/\1/p' <<<"$1" | base64 --decode
}

@test "the README's command gives the address that it shows" {
  cd "$root"
  run eval "$(sed -n '/^kwctl run/,/[^\\]$/p' README.md)"
  [[ $output == *'"allowed":true'* && $output =~ \"addresses\":\"[0-9.]+\" ]]
  grep -qF "${BASH_REMATCH[0]}" README.md
}

@test "a new Service gets the free address, both guards and audit annotations" {
  run admit "$LAN" 'type: LoadBalancer'
  [[ $output == *'"allowed":true'* && $output == *'"addresses":"192.0.2.11"'* && $output == *'"pool":"lan"'* ]]
  patch=$(patch_of "$output")
  [[ $patch == *'"kube-vip.io/loadbalancerIPs":"192.0.2.11"'* && $patch == */nodePort* && $patch == */clusterIPs* ]]
}

@test "with the default rights it gets both guards too, and is warned if it can have only one" {
  run admit "$LAN" 'type: LoadBalancer' --default-rights
  patch=$(patch_of "$output")
  [[ $patch == */nodePort* && $patch == */clusterIPs* && $output != *'Helm chart'* ]]
  run admit "$LAN" 'type: LoadBalancer, allocateLoadBalancerNodePorts: false' --default-rights
  [[ $(patch_of "$output") == */clusterIPs* && $output == *'Helm chart'* ]]
}

@test "a taken address is denied with its holder" {
  run admit "$LAN" 'type: LoadBalancer, loadBalancerIP: 192.0.2.10'
  [[ $output == *'"allowed":false'* && $output == *'192.0.2.10 is held by default/holder'* ]]
}

@test "an address outside the pools gets a warning" {
  run admit "$LAN" 'type: LoadBalancer, loadBalancerIP: 203.0.113.1'
  [[ $output == *'"allowed":true'* && $output == *'"warnings":["203.0.113.1 is in no pool"]'* ]]
}

@test "a ClusterIP Service passes untouched, with no host call" {
  run admit "$LAN" 'type: ClusterIP'
  [[ $output == *'"allowed":true'* && $output != *'"patch"'* ]]
  made_no_host_call
}

@test "a replace gets its address back, with no host call" {
  service 'type: LoadBalancer' 'annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.11, vipam.io/assigned: 192.0.2.11}' >old.yaml
  run admit "$LAN" 'type: LoadBalancer' --old old.yaml
  [[ $(patch_of "$output") == *'"kube-vip.io/loadbalancerIPs":"192.0.2.11"'* ]]
  made_no_host_call
}

@test "a missing ConfigMap is told from a failed lookup" {
  run admit 'configMap: {namespace: kube-system, name: kubevip}' 'type: LoadBalancer'
  [[ $output == *'"allowed":false'* && $output == *'kube-system/kubevip that holds the pools does not exist'* ]]
  run admit 'configMap: {namespace: kube-system, name: kubevip}' 'type: LoadBalancer' --default-rights
  [[ $output == *'"allowed":false'* && $output == *'cannot read v1 ConfigMap'* ]]
}

@test "invalid settings are refused with the nearest key" {
  run admit 'pools: [{name: lan, adresses: [192.0.2.10]}]' 'type: LoadBalancer'
  [[ $status -ne 0 && $output == *'pools[0].adresses: unknown key; did you mean'* ]]
}

@test "the recheck passes a create whose address nobody else has, untouched" {
  run admit "$RECHECK" "$ADMITTED: 192.0.2.11"
  [[ $output == *'"allowed":true'* && $output != *'"patch"'* && $output != *'not checked'* ]]
}

@test "the recheck refuses the later of two creates with 409, and names the winner" {
  run admit "$RECHECK" "$ADMITTED: 192.0.2.10"
  [[ $output == *'"code":409'* && $output == *'192.0.2.10 has just been given to default/holder; send the request again'* ]]
}

@test "without its rights, the recheck warns and makes no list" {
  run admit "$RECHECK" "$ADMITTED: 192.0.2.10" --default-rights
  [[ $output == *'"allowed":true'* && $output == *'not checked against'* ]]
  [[ $(cat "a fixture/session.yml") != *ListResource* ]]
}

@test "a dry run passes the recheck, with no host call" {
  run admit "$RECHECK" "$ADMITTED: 192.0.2.10" --dry-run
  [[ $output == *'"allowed":true'* && $output != *'not checked'* ]]
  made_no_host_call
}
