#!/usr/bin/env bash
# Builds the Dockerfile's two images with buildah and runs them in namespaces, with no Docker engine
# and no registry. It needs root, buildah, debootstrap and jq, and compiles all of Kiln, so ctest
# does not run it.
#
# Usage: tests/container.sh [FOLDER]
# With a FOLDER, the base and the layers stay there for the next run.
set -euo pipefail

say() { printf 'container: %s\n' "$*" >&2; }

fail() {
  say "FAILED: $*"
  exit 1
}

# expect WHAT TEXT PATTERN
expect() {
  grep -qE -- "$3" <<<"$2" || fail "$1: expected /$3/ in: $2"
  say "ok: $1"
}

# Images and containers live in the work folder, apart from the machine's own.
store() { buildah --root "$work/store" --runroot "$work/state" "$@"; }

clean_up() {
  if [[ -n $daemon ]]; then
    kill -KILL "$daemon" || true
    wait
  fi
  store rm --all >/dev/null || true
  # The overlay driver makes this a mount point.
  umount --quiet "$work/store/overlay" || true
  rm -rf --one-file-system "$scratch"
}

# ---- Building ----

make_base() {
  if store inspect --type image base &>/dev/null; then return; fi
  local suite mirror
  # shellcheck source=/dev/null
  suite=$(source /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016 # apt fills these in.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $suite" 'Component: main' | sed 1q)
  [[ -n $mirror ]] || fail "apt knows no mirror for $suite. Run apt-get update."
  say "Making a base from $suite"
  debootstrap --variant=minbase "$suite" "$scratch/base" "$mirror" >/dev/null
  # What the official slim images leave out.
  rm -rf "$scratch"/base/{var/cache/apt/archives/*.deb,var/lib/apt/lists/*} \
    "$scratch"/base/usr/share/{doc,info,locale,man}/*
  store from --name empty scratch >/dev/null
  store copy --quiet empty "$scratch/base" / >/dev/null
  store config --env PATH=/usr/sbin:/usr/bin empty
  store commit --quiet --rm empty base >/dev/null
}

# The build reaches packages the way this machine does, and keeps none of these settings.
lend_network_settings() {
  local name value
  mkdir "$scratch/lent"
  echo '[global]' >"$scratch/lent/pip.conf"
  for name in index-url extra-index-url trusted-host proxy cert; do
    value=$(python3 -m pip config list | sed -nE "s/^[^.]+\.$name='(.*)'$/\1/p" | sed 1q)
    if [[ $name == cert && -n $value ]]; then
      cp "$value" "$scratch/lent/certificates"
      value=/run/lent/certificates
    fi
    if [[ -n $value ]]; then echo "$name = $value" >>"$scratch/lent/pip.conf"; fi
  done
  apt-config dump | { grep -iE '^Acquire::https?::Proxy' || true; } >"$scratch/lent/apt.conf"
  lent=(--volume "$scratch/lent:/run/lent:ro" --volume "$scratch/lent/pip.conf:/etc/pip.conf:ro"
    --volume "$scratch/lent/apt.conf:/etc/apt/apt.conf:ro")
}

# build IMAGE [FLAG]...
build() {
  say "Building $1; the log is $work/$1.log"
  # Only Docker's format has a place for a health check.
  store bud --isolation chroot --pull-never --layers --format docker "${lent[@]}" \
    --build-arg BASE=localhost/base --tag "$1" "${@:2}" "$checkout" &>"$work/$1.log" ||
    fail "the build of $1: $(tail -n 30 "$work/$1.log")"
}

report_size() {
  local root
  root=$(store mount "$(store from --pull-never "$1")")
  say "$1 holds $(du --summarize --apparent-size --block-size=1MB "$root" | cut -f 1) MB"
}

# ---- Running ----

# setting IMAGE FILTER
setting() { store inspect --type image "$1" | jq -r ".Docker.config | $2"; }

# as_user IMAGE USER:GROUP [SUPPLEMENTARY GROUP]: sets `launcher` to the words that start a command
# in the image with its variables alone, and with no capability.
as_user() {
  local variables
  mapfile -t variables < <(setting "$1" '.Env[]')
  launcher=(/usr/bin/setpriv --reuid "${2%:*}" --regid "${2#*:}" --groups "${3:-${2#*:}}"
    --no-new-privs --bounding-set -all /usr/bin/env --ignore-environment "${variables[@]}")
}

# enter ROOT MOUNTS COMMAND...: in new namespaces, runs COMMAND as process 1 on a read-only ROOT.
# MOUNTS holds a line of "FOLDER PLACE MODE" for each volume.
enter() {
  set -eu
  local root=$1 folder place mode device
  mount --bind "$root" "$root"
  mkdir -p "$root/project"
  mount -t proc proc "$root/proc"
  mount -t tmpfs -o mode=755 dev "$root/dev"
  for device in null zero urandom; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
  done
  mkdir "$root/dev/shm"
  mount -t tmpfs -o size=64m,noexec shm "$root/dev/shm"
  while read -r folder place mode; do mount --bind -o "$mode" "$folder" "$root$place"; done <<<"$2"
  mount -o remount,bind,ro "$root"
  exec chroot "$root" "${@:3}"
}
export -f enter
readonly contained=(unshare --mount --pid --net --ipc --kill-child bash -c 'enter "$@"' bash)

in_daemon() {
  nsenter --target "$daemon" --mount --pid --net --ipc --root --wd "${daemon_launcher[@]}" "$@" 2>&1
}

is_healthy() { in_daemon timeout "$health_timeout" "${health_check[@]}" >/dev/null; }
children_of() { xargs <"/proc/$1/task/$1/children"; }

# start_daemon IMAGE: the user, the command and the health check are the image's own.
start_daemon() {
  local root entry_point volume mounts='' deadline=$((SECONDS + 60))
  root=$(store mount "$(store from --pull-never "$1")")
  mapfile -t entry_point < <(setting "$1" '.Entrypoint[]')
  mapfile -t health_check < <(setting "$1" '.Healthcheck.Test[1:][]')
  health_timeout=$(setting "$1" '.Healthcheck.Timeout / 1e9')
  as_user "$1" "$(setting "$1" .User)"
  daemon_launcher=("${launcher[@]}")

  # As in Docker, a new volume takes its owner and mode from the image.
  rm -rf "$scratch/volumes"
  mkdir "$scratch/volumes"
  for volume in $(setting "$1" '.Volumes | keys[]'); do
    mkdir -p "$(dirname "$scratch/volumes$volume")"
    cp -a "$root$volume" "$scratch/volumes$volume"
    mounts+=$'\n'"$scratch/volumes$volume $volume rw"
  done

  "${contained[@]}" "$root" "${mounts:1}" "${launcher[@]}" "${entry_point[@]}" \
    --allow-group 10001 --log-format json >"$scratch/out" 2>"$scratch/err" &
  waiter=$!
  until daemon=$(children_of "$waiter") && [[ -S $socket_folder/kiln.sock ]] && is_healthy; do
    [[ -e /proc/$waiter && $SECONDS -lt $deadline ]] ||
      fail "$1 never passed its health check: $(<"$scratch/err")"
    sleep 0.2
  done
  say "ok: $1 passes its health check"
}

stop_daemon() {
  local status=0
  kill -TERM "$daemon"
  timeout 60 tail --pid "$waiter" --follow /dev/null || fail "SIGTERM did not end the daemon."
  wait "$waiter" || status=$?
  daemon=
  expect "SIGTERM ends it cleanly" "$status" '^0$'
  [[ ! -e $socket_folder/kiln.sock ]] || fail "The socket is still there."
  [[ ! -s $scratch/out ]] || fail "It wrote to standard output: $(<"$scratch/out")"
  local messages
  messages=$(jq -r .message "$scratch/err") || fail "The log is not JSON: $(<"$scratch/err")"
  expect "it logs JSON on standard error" "$messages" '^Stopping \(SIGTERM\)'
}

# client GROUP TRUSTED FILTER ARGUMENT...: `kiln` as user 4242, in the only container that has the
# project. Prints what jq's FILTER takes from the answer, or else the error.
client() {
  as_user kiln 4242:4242 "$1"
  "${contained[@]}" "$client_root" "$socket_folder /run/kiln ro"$'\n'"$scratch/project /project ro" \
    "${launcher[@]}" KILN_DAEMON_USER="$2" kiln "${@:4}" --json 2>"$scratch/client-err" |
    jq -c ".error // $3" || true
}

guest() { client 10001 10001 "$@"; }

# The kernel's parameter has the size that the header names, so a reply shows what was compiled.
write_project() {
  mkdir -p "$scratch/project/include"
  echo "struct Bytes { char bytes[$1]; };" >"$scratch/project/include/bytes.cuh"
  printf '%s\n' '#include <cooperative_groups.h>' '#include <cuda_fp16.h>' '#include "bytes.cuh"' \
    '__global__ void sized(Bytes) { cooperative_groups::this_thread_block().sync(); }' \
    >"$scratch/project/sized.cu"
  printf '%s\n' '#include <vector>' '#include "/project/include/bytes.cuh"' \
    '__global__ void sized(Bytes) {}' 'void run(std::vector<Bytes> all) { sized<<<1, 1>>>(all[0]); }' \
    >"$scratch/project/host.cu"
  printf '%s\n' '#include "bytes.cuh"' '__device__ void f();' '__global__ void sized(Bytes) { f(); }' \
    >"$scratch/project/caller.cu"
  echo '__device__ void f() {}' >"$scratch/project/f.cu"
  chown -R 4242 "$scratch/project"
  chmod 700 "$scratch/project"
}

check_daemon_image() {
  local compile=(compile /project/sized.cu -I /project/include --target)
  local facts='[.toolchain, .origin, .kernels[0].parameter_sizes[0]]'
  start_daemon kiln
  expect "process 1 is kilnd, and not root" "$(in_daemon cat /proc/1/status | tr '\t\n' '  ')" \
    '^Name: kilnd .* Uid: 10001 10001 '
  expect "it has kiln run" "$(in_daemon kiln run -- cat /proc/self/maps)" '/usr/lib/kiln/libkiln-audit.so'
  expect "the root is read-only" "$(in_daemon touch /tmp/probe)" 'Read-only file system'

  write_project 24
  expect "the daemon cannot see the project" \
    "$(in_daemon ls /project/sized.cu "$scratch/project" | grep -c 'No such file')" '^2$'
  expect "NVRTC 13 serves another user" "$(guest "$facts" "${compile[@]}" sm_90a)" \
    '^\["13[.0-9]*","compiled",24\]$'
  expect "NVRTC 12.9 serves an old GPU" "$(guest "$facts" "${compile[@]}" sm_61)" \
    '^\["12\.9[.0-9]*","compiled",24\]$'
  expect "a second request hits" "$(guest "$facts" "${compile[@]}" sm_90a)" '"memory",24\]$'
  expect "nvcc serves host code with an absolute include" \
    "$(guest "[.compiler] + $facts" compile /project/host.cu --target sm_90a)" \
    '^\["nvcc","13[.0-9]*","compiled",24\]$'
  local target link=(compile /project/caller.cu -I /project/include --link /project/f.cu --target)
  for target in sm_90a sm_61; do
    expect "nvJitLink links for $target" "$(guest "$facts" "${link[@]}" $target)" '"compiled",24\]$'
  done
  write_project 40
  expect "an edited header is seen" "$(guest "$facts" "${compile[@]}" sm_90a)" '"compiled",40\]$'
  expect "the cache's volume fills" "$(guest .cache_bytes stats)" '^[1-9][0-9]*$'

  expect "a stranger is refused" "$(client 4242 10001 . ping)" permission_denied
  expect "trust must be given" "$(client 10001 '' . ping)" KILN_DAEMON_USER=10001
  expect "a guest cannot stop it" "$(guest . stop)" permission_denied

  local server
  server=$(children_of "$daemon")
  kill -STOP "$server"
  if is_healthy; then fail "A daemon that does not answer passed the health check."; fi
  say "ok: a daemon that does not answer fails the health check"
  kill -CONT "$server"
  stop_daemon
}

check_bundle_image() {
  start_daemon kiln-bundle
  expect "it has no compiler" "$(in_daemon find /usr /opt -name '*libnv*' | wc -l)" '^0$'
  expect "it serves a built-in kernel" "$(guest .origin compile softmax --target sm_90a)" '^"bundle"$'
  expect "it serves a library's kernel" "$(guest .origin compile own --target sm_75)" '^"bundle"$'
  expect "a miss is an error" "$(guest .origin compile softmax --target sm_61)" '"message":.*sm_61'
  expect "it compiled nothing" "$(guest .compiles stats)" '^0$'
  stop_daemon
}

((EUID == 0)) || fail "Run this as root."
for program in buildah debootstrap jq python3; do
  command -v "$program" >/dev/null || fail "Install $program."
done
umask 022
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scratch=$(mktemp -d /tmp/kiln-container.XXXXXX)
work=$(realpath -m "${1:-$scratch}")
mkdir -p "$work"
socket_folder=$scratch/volumes/run/kiln
daemon=
trap clean_up EXIT

make_base
lend_network_settings
build kiln
client_root=$(store mount "$(store from --pull-never kiln)")
check_daemon_image

mkdir "$scratch/library"
echo '__global__ void own(int* out) { *out = 1; }' >"$scratch/library/own.cu"
build kiln-bundle --target bundle --build-arg TARGETS=sm_75,sm_86,sm_90a \
  --build-context "library=$scratch/library"
check_bundle_image

for image in base kiln kiln-bundle; do report_size "$image"; done
say "All passed."
