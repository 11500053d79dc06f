#!/usr/bin/env bash
# make-kit.sh TARGET FOLDER [FORMAT,..]: makes what an owner of that GPU needs to check, time and tune lanegen's kernels
# with no compiler. They run FOLDER/report. The formats, of those that are tuned, default to the commonest.
set -euo pipefail

(($# == 2 || $# == 3)) || {
  echo "usage: $0 TARGET FOLDER [FORMAT,..]" >&2
  exit 2
}
target=$1 kit=$2 tuned=${3:-q4_k,q6_k,q8_0,iq4_xs,iq2_xxs}
source=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
lanegen=${LANEGEN:-$source/build/bin/lanegen}
[[ ! -e $kit ]] || {
  echo "$0: $kit exists" >&2
  exit 1
}

"$lanegen" build --target "$target" --format "${LANEGEN_KIT_FORMATS:-all}" -o "$kit/kernels"
for format in ${tuned//,/ }; do
  for tokens in 1 8 512; do
    "$lanegen" tune --target "$target" --format "$format" --shape 4096x4096 --tokens $tokens --budget 12 \
      --candidates "$kit/candidates/$format-$tokens"
  done
done

install -D "$(dirname "$lanegen")/lanegen-run" "$kit/bin/lanegen-run"
mkdir -p "$kit/share/lanegen/templates/ops"
cp -r "$source/templates/ops/expected" "$kit/share/lanegen/templates/ops/"
cp "$source/LICENSE" "$kit"
cat >"$kit/report" <<'TEXT'
#!/bin/sh
kit=$(dirname "$0")
exec "$kit/bin/lanegen-run" report --kernels "$kit/kernels" --candidates "$kit/candidates" "$@"
TEXT
chmod +x "$kit/report"
