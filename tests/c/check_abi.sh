#!/usr/bin/env bash
# check_abi.sh LIBRARY HEADER: abi.c pins all that the header has, and the library exports just that.
set -euo pipefail
export LC_ALL=C
readonly library=$1 header=$2
pins=$(dirname "${BASH_SOURCE[0]}")/abi.c

code_of() { cc -fpreprocessed -E -P -w "$1"; }
names_in() { code_of "$1" | grep -oE "$2" | grep -oE '\w+' | sort -u; }

readelf --dynamic "$library" | grep -F 'soname: [libkiln-c.so.1]'
diff <(names_in "$pins" '\bkiln_\w+\(') <(nm --dynamic --defined-only --format=just-symbols "$library" | sort)
diff <(names_in "$pins" '\b(kiln|KILN)_\w+') <(names_in "$header" '\b(kiln|KILN)_\w+' | grep -v KILN_KILN_H)
