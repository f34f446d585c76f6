#!/usr/bin/env bash
# Usage: scripts/isolate.sh COMMAND...
# Runs a command that starts a kubelet, in namespaces and cgroups of its own. Its network has only a loopback
# interface, it cannot change the machine's settings, and all that it starts ends with it.
set -euo pipefail

cgroup_mounts() { awk '$3 ~ /^cgroup2?$/ { print $2, $3, $4 }' /proc/self/mounts; }

enter() {
  local mounts path type options setting
  mounts=$(cgroup_mounts)
  mount --make-rshared /
  mount -t sysfs sysfs /sys
  [[ $mounts == "/sys/fs/cgroup cgroup2 "* ]] || mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r path type options; do
    mkdir -p "$path"
    mount -t "$type" -o "$options" "$type" "$path"
  done <<<"$mounts"
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # In version 2, a group that hands controllers down can have no process of its own.
    mkdir /sys/fs/cgroup/init
    echo 1 >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[a-z_]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi

  for path in /run /var/log /var/lib; do mount -t tmpfs tmpfs "$path"; done
  # The kubelet writes these unless they are as it wants them, and they are the whole machine's.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=$(mktemp -p /run)
    echo "${setting#*=}" >"$path"
    mount --bind "$path" "/proc/sys/${setting%=*}"
  done
  hostname node
  ip link set lo up
  # Temporary files go with the namespaces too. This shell stays, to reap orphans as process 1 must.
  TMPDIR=/var/lib "$@"
}

if [ "$1" = --inside ]; then
  enter "${@:2}"
  exit
fi

# containerd's cgroups outlive the namespaces, so they are made below groups of our own, which are removed.
groups=()
remove_groups() {
  for _ in {1..50}; do
    find "${groups[@]}" -depth -type d -delete 2>/dev/null || true
    [ -n "$(ls -d "${groups[@]}" 2>/dev/null)" ] || return 0
    sleep 0.1
  done
  echo "could not remove the cgroups ${groups[*]}" >&2
}
trap remove_groups EXIT

while read -r path type options; do
  parent=$path
  if [ "$type" = cgroup ]; then
    parent+=$(awk -F: -v options=",$options," '$2 != "" && index(options, "," $2 ",") { print $3 }' /proc/self/cgroup)
  fi
  mkdir "$parent/vipam-$$"
  groups+=("$parent/vipam-$$")
  if [ "$type" = cgroup ] && [ -e "$parent/cpuset.cpus" ]; then
    for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/vipam-$$/$file"; done
  fi
done < <(cgroup_mounts)

(
  for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
  exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$0" --inside "$@"
)
