# shellcheck shell=bash
# Sourced, as root. A throwaway Debian 12 system that downloads from wherever the host does.

# The host's Debian 12 archives as sources.list lines, the release itself first. None on other systems.
host_archives() {
  # shellcheck disable=SC2016  # These are apt's fields.
  apt-get indextargets --format '$(CODENAME) deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
    grep -E '^bookworm(-updates|-security)? ' | LC_ALL=C sort -u | cut -d ' ' -f 2- || true
}

# make_base FOLDER: runs debootstrap, unless the folder is there from an earlier run.
make_base() {
  [[ ! -d $1 ]] || return 0
  local mirror partial
  mirror=$(host_archives | awk 'NR == 1 { print $2 }')
  partial=$(mktemp -d "$1.XXXXXX")
  echo "Running debootstrap into $1"
  if ! unshare --mount debootstrap --variant=minbase bookworm "$partial" ${mirror:+"$mirror"} \
    >"$partial.log" 2>&1; then
    cat "$partial.log" >&2
    rm -rf "$partial" "$partial.log"
    return 1
  fi
  rm -f "$partial.log" "$partial"/var/cache/apt/archives/*.deb
  chmod 755 "$partial"
  mv "$partial" "$1"
}

# make_tree BASE TREE: a copy of the base, with the host's settings and a user named `user`.
make_tree() {
  local tree=$2 archives certificates=/etc/ssl/host-certificates.crt
  make_base "$1"
  cp -a "$1" "$tree"
  cp --remove-destination --dereference /etc/resolv.conf /etc/hosts "$tree/etc/"
  install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$tree$certificates"

  archives=$(host_archives)
  if [[ -n $archives ]]; then echo "$archives" >"$tree/etc/apt/sources.list"; fi
  {
    apt-config dump | grep -iE '^Acquire::(https?::|Check-|Retries)' || true
    echo "Acquire::https::CaInfo \"$certificates\";"
  } >"$tree/etc/apt/apt.conf.d/90host"
  echo force-unsafe-io >"$tree/etc/dpkg/dpkg.cfg.d/throwaway"
  {
    printf '%s\n' '[global]' "cert = $certificates"
    # Of a setting that is given twice, the environment's comes first and wins.
    { python3 -m pip config list 2>/dev/null || true; } |
      sed -nE "s/^[^.]*\.((extra-)?index-url|proxy|trusted-host)='(.*)'$/\1 = \3/p" |
      awk '!seen[$1]++'
  } >"$tree/etc/pip.conf"

  in_tree "$tree" root 'useradd --create-home --shell /bin/bash user'
}

# in_tree TREE USER SCRIPT: runs the script in the user's home, with none of the host's variables but
# its proxies. Its mounts and processes are in namespaces of their own, and end with it.
in_tree() {
  local name proxies=()
  for name in {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
    if [[ -n ${!name:-} ]]; then proxies+=("$name=${!name}"); fi
  done
  # shellcheck disable=SC2016  # The inner shells expand these.
  unshare --mount --pid --fork --kill-child bash -euc '
    mount --bind "$0" "$0"
    mount -t proc proc "$0/proc"
    mount --rbind /dev "$0/dev"
    chroot "$0" "$@"
    exit' "$1" \
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "${proxies[@]}" \
    runuser -u "$2" -- bash -euo pipefail -c 'cd && eval "$0"' "$3"
}

# apt_install TREE PACKAGE...: with no recommended packages, and silent unless it fails.
apt_install() {
  local output
  output=$(in_tree "$1" root "apt-get update &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${*:2}" 2>&1) ||
    { echo "$output" >&2 && return 1; }
}

# copy_sources CHECKOUT FOLDER: what git tracks or would track, as it is on disk.
copy_sources() {
  mkdir -p "$2"
  git -C "$1" ls-files -z --cached --others --exclude-standard -- . ':!.deps' |
    tar -C "$1" --null --files-from - --ignore-failed-read -c | tar -C "$2" --no-same-owner -x
}
