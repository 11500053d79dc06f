# For tests that use lanegen as a person at a shell does. Source it, define functions named test_*, then call
# run_tests "$@" (arguments pick tests by name). Each test starts in an empty folder with an empty cache.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# exits STATUS COMMAND...: what it printed, on either stream, is left in $said.
exits() {
  local expected=$1 status=0
  said=$("${@:2}" 2>&1) || status=$?
  ((status == expected)) || fail "\`${*:2}\` exited with $status, not $expected:"$'\n'"$said"
}

says() {
  local text
  for text in "$@"; do
    [[ $said == *"$text"* ]] || fail "'$text' is not in:"$'\n'"$said"
  done
}

does_not_say() {
  [[ $said != *"$1"* ]] || fail "'$1' is in:"$'\n'"$said"
}

equal() {
  [[ $1 == "$2" ]] || fail "'$1' is not '$2'"
}

absent() {
  [[ ! -e $1 ]] || fail "$1 exists"
}

# edit FILE SED-SCRIPT: fails if that changes nothing.
edit() {
  local before
  before=$(cksum <"$1")
  sed -i -e "$2" "$1"
  [[ $(cksum <"$1") != "$before" ]] || fail "'$2' changed nothing in $1"
}

# example PAGE LANGUAGE [N]: prints the Nth code block of that language on a page of the manual.
example() {
  awk -v fence='```'"$2" -v wanted="${3-1}" \
    '/^```$/ { inside = 0 } inside { print; found = 1 } $0 == fence { inside = ++seen == wanted } END { exit !found }' \
    "$LG_SOURCE_DIR/$1"
}

lanegen() {
  "$LANEGEN" "$@"
}

run_tests() {
  local name status passed=0 failed=0 names=("$@")
  ((${#names[@]})) || mapfile -t names < <(compgen -A function test_)
  scratch=$(mktemp -d)
  trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
  # A sanitizer's report must not pass for the exit status 1 that a test expects.
  export ASAN_OPTIONS=exitcode=99:${ASAN_OPTIONS-} UBSAN_OPTIONS=exitcode=99:${UBSAN_OPTIONS-}
  unset LANEGEN_CACHE_READONLY LANEGEN_CACHE_MAX_SIZE
  for name in "${names[@]}"; do
    # Not part of a condition, where bash would ignore -e.
    (
      set -euo pipefail
      mkdir "$scratch/$name"
      cd "$scratch/$name"
      export LANEGEN_CACHE_DIR=$PWD/cache
      "$name"
    )
    status=$?
    if ((status == 0)); then
      passed=$((passed + 1))
    else
      failed=$((failed + 1))
      echo "$name failed"
    fi
  done
  echo "$passed passed, $failed failed"
  ((failed == 0 && passed > 0))
}
