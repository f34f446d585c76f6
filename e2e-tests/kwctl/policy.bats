#!/usr/bin/env bats
# Each folder here is a request, its settings, and the host calls that kwctl recorded for it in a cluster where
# default/holder has 192.0.2.10.

setup_file() {
  export KWCTL=${KWCTL:-$(command -v kwctl || true)}
  echo "# host: ${KWCTL:-the stand-in from vipam-lab, NOT kwctl. Set KWCTL to use the real one.}" >&3
}

admit() {
  local fixture="$BATS_TEST_DIRNAME/$1"
  if [ -z "$KWCTL" ]; then
    "$VIPAM_LAB" replay "$fixture"
    return
  fi
  # With a trust configuration of its own, kwctl does not call Sigstore.
  echo '{}' >"$BATS_TEST_TMPDIR/sigstore.json"
  "$KWCTL" run --allow-context-aware --sigstore-trust-config "$BATS_TEST_TMPDIR/sigstore.json" \
    --request-path "$fixture/request.json" --settings-path "$fixture/settings.yaml" \
    --replay-host-capabilities-interactions "$fixture/session.yml" "$BATS_TEST_DIRNAME/../../annotated-policy.wasm"
}

patch_of() {
  sed -n 's/.*"patch":"\([^"]*\)".*/\1/p' <<<"$1" | base64 --decode
}

@test "a new Service gets the free address, a guard and audit annotations" {
  run admit assign
  [[ $output == *'"allowed":true'* && $output == *'"addresses":"192.0.2.11"'* && $output == *'"pool":"lan"'* ]]
  [[ $(patch_of "$output") == *'"kube-vip.io/loadbalancerIPs":"192.0.2.11"'*'/spec/ports/0/nodePort'* ]]
}

@test "a taken address is denied with its holder" {
  run admit taken
  [[ $output == *'"allowed":false'* && $output == *'192.0.2.10 is held by default/holder'* ]]
}

@test "an address outside the pools gets a warning" {
  run admit outside
  [[ $output == *'"allowed":true'* && $output == *'"warnings":["203.0.113.1 is in no pool"]'* ]]
}

@test "a ClusterIP Service passes untouched, with no host call" {
  run admit cluster-ip
  [[ $output == *'"allowed":true'* && $output != *'"patch"'* ]]
}

@test "a replace gets its address back, with no host call" {
  run admit replace
  [[ $(patch_of "$output") == *'"kube-vip.io/loadbalancerIPs":"192.0.2.11"'* ]]
}

@test "a failed lookup is a denial" {
  run admit failed-lookup
  [[ $output == *'"allowed":false'* && $output == *'cannot read v1 Service'* ]]
}

@test "a missing ConfigMap is told from a failed lookup" {
  run admit no-config-map
  [[ $output == *'"allowed":false'* && $output == *'kube-system/kubevip that holds the pools does not exist'* ]]
}

@test "invalid settings are refused with the nearest key" {
  run admit invalid-settings
  [[ $status -ne 0 && $output == *'pools[0].adresses: unknown key; did you mean'* ]]
}

@test "the recheck passes a create whose address nobody else has, untouched" {
  run admit recheck-free
  [[ $output == *'"allowed":true'* && $output != *'"patch"'* && $output != *'not checked'* ]]
}

@test "the recheck refuses the later of two creates with 409, and names the winner" {
  run admit recheck-overtaken
  [[ $output == *'"code":409'* && $output == *'192.0.2.10 has just been given to default/holder; send the request again'* ]]
}

@test "without the right to list IPAddresses, the recheck warns and makes no list" {
  run admit recheck-no-right
  [[ $output == *'"allowed":true'* && $output == *'not checked against'*'kubewarden:powerless'* ]]
}

@test "a dry run passes the recheck, with no host call" {
  run admit recheck-dry-run
  [[ $output == *'"allowed":true'* && $output != *'not checked'* ]]
}
