#!/usr/bin/env bash
# with-hip.sh COMMAND...: runs it with AMD's own HIP and ROCr, over the stand-in driver. Exits with 77 if they are not
# installed. `./dev test` installs them, or LANEGEN_TEST_ROCM names the folder of another ROCm.
set -euo pipefail

rocm=${LANEGEN_TEST_ROCM:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/lanegen-rocm}
if [[ ! -e $rocm/lib/libamdhip64.so ]]; then
  echo "SKIPPED: there is no HIP in $rocm" >&2
  exit 77
fi
# The folder's own libstdc++ must come first, even in a program that links LLVM.
newer=$rocm/lib/libstdc++.so.6
[[ -e $newer ]] || newer=
export LANEGEN_HIP_LIBRARY=$rocm/lib/libamdhip64.so
export LD_PRELOAD="${LG_BINARY_DIR:-$(dirname "${BASH_SOURCE[0]}")/../../build}/lib/liblanegen-kfd.so $newer"
exec "$@"
