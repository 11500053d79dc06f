#!/usr/bin/env bash
# recorded.sh TARGET: the tests of every op that has a formula give ggml's recorded results on that simulated GPU.
set -euo pipefail
cd "$LG_SOURCE_DIR/templates"

stems() {
  xargs basename -s .lua | paste -s -d ,
}

ops=$(grep -L '^ *kernels = ' ops/*.lua | stems),get_rows
formats=$(grep -l '^ *encode = ' formats/*.lua | stems)
"$LANEGEN" check --device sim --target "$1" --op "$ops" --format "$formats" | awk '
  /^ok / { passed++; next }
  { print }
  /^(ran|skip)/ { unjudged++ }
  END { exit unjudged || passed < 300 }'
