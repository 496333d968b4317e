#!/usr/bin/env bash
# Tests the unit under a real `systemd --user`. It needs Linux with cgroup v2, and root.
# That systemd gets a cgroup and namespaces of its own, so the host's init and units are not touched.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

# Only the first process of the new namespace has this pid.
if [[ $$ == 1 && -n ${SYSTEMD_TEST_NAMESPACE:-} ]]; then
  ip link set lo up
  mount -t cgroup2 none /sys/fs/cgroup
  mount -t tmpfs none /run
  mkdir -p /run/systemd/system
  scripts/test.sh --test e2e service::live_systemd -- --ignored
  exit
fi

require_tools systemctl unshare findmnt ip
cgroups=$(findmnt -nft cgroup2 -o TARGET || true)
if [[ $# != 0 || $EUID != 0 || -z $cgroups ]]; then
  echo "usage: scripts/test-systemd.sh, as root on a host with cgroup v2" >&2
  exit 2
fi
# The namespace has no network.
scripts/test.sh --test e2e --no-run
group=$cgroups/agent-worker-test-$$
mkdir "$group"
trap 'find "$group" -depth -type d -exec rmdir {} +' EXIT
(
  echo 0 >"$group/cgroup.procs"
  SYSTEMD_TEST_NAMESPACE=1 exec unshare --cgroup --mount --net --pid --fork --kill-child --mount-proc scripts/test-systemd.sh
)
