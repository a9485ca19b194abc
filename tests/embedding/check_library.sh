#!/usr/bin/env bash
# check_library.sh PROMISE LIBKILN: fails, listing them, if any symbols or libraries break PROMISE.
set -euo pipefail
export LC_ALL=C
readonly promise=$1 library=$2

symbols() {
  nm --dynamic --demangle --format=just-symbols --without-symbol-versions "$@" "$library"
}

case $promise in
  ExportsOnlyItsPublicClasses)
    found=$(symbols --defined-only)
    expected='kiln::Client::Client()'
    breaches=$(awk '!/^((typeinfo( name)?|vtable) for )?kiln::([A-Z]|to_string)/ ||
      /^[^(]*::State::/' <<<"$found")
    ;;
  NeedsOnlyTheCAndCppRuntimes)
    found=$(readelf --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\.so.*/\1/p')
    expected=libc
    # A sanitized build needs its sanitizer too.
    breaches=$(awk '!/^(lib(c|m|gcc_s|stdc\+\+|[a-z]+san)|ld-linux.*)$/' <<<"$found")
    ;;
  StartsNoThreadAndHandlesNoSignal)
    found=$(symbols --undefined-only)
    expected=dlopen
    breaches=$(awk '/^(pthread_create|thrd_create|clone|timer_create|sigaction|signal)$/ ||
      /^std::thread::/' <<<"$found")
    ;;
  *)
    echo "No such promise: $promise" >&2
    exit 2
    ;;
esac

if ! grep --quiet --line-regexp --fixed-strings "$expected" <<<"$found"; then
  printf '%s\n' "$library was misread: $expected is not among" "$found" >&2
  exit 1
fi
if [[ -n $breaches ]]; then
  printf '%s\n' "$library breaks the promise $promise with:" "$breaches" >&2
  exit 1
fi
