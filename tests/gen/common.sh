# shellcheck shell=bash
source "$LG_SOURCE_DIR/tests/support.sh"

# The quickest build that has a plan and a code object.
small=(--format q8_0 --op get_rows)

# own_format FILE NAME TYPE: Q8_0 under another name.
own_format() {
  mkdir -p "$(dirname "$1")"
  sed -e "s/\"q8_0\"/\"$2\"/" -e "s/ggml_type = 8/ggml_type = $3/" "$LG_SOURCE_DIR/templates/formats/q8_0.lua" >"$1"
}

# A digest of a folder's names and contents, hidden ones included.
fingerprint() {
  (cd "$1" && find . | sort && find . -type f -print0 | sort -z | xargs -0 cksum) | cksum
}

# program FILE BODY
program() {
  printf '#!/bin/sh\n%s\n' "$2" >"$1"
  chmod +x "$1"
}

plans_in() {
  (cd "$1" && echo *.plan)
}
