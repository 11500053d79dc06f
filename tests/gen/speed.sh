# Build times, as processor time, which a busy machine does not stretch.
source "$(dirname "$0")/common.sh"

milliseconds() {
  local TIMEFORMAT='%3U %3S'
  { time "$@" >/dev/null 2>&1 || echo failed; } 2>&1 | LC_ALL=C awk '/failed/ { exit 1 } { print int(1000 * ($1 + $2)) }'
}

# Two cores give 10 s of processor time in the 5 s that one format may take. The ops that take no weights are built
# once for all formats, and have 30 s of their own.
test_one_format_cold_and_warm() {
  local shared cold warm
  shared=$(milliseconds lanegen build --format f32 -o out --op \
    "$(grep -L 'family = "\(product\|attention\)"' "$LG_SOURCE_DIR"/templates/ops/*.lua | xargs -d '\n' basename -s .lua | paste -sd,)")
  cold=$(milliseconds lanegen build --format iq2_xxs -o out)
  warm=$(milliseconds lanegen build --format iq2_xxs -o out)
  echo "shared: $shared ms; cold: $cold ms; warm: $warm ms"
  ((shared <= 30000 && cold <= 10000 && warm <= 1000 && 20 * warm <= shared + cold)) || fail "too slow"
}

LC_ALL=C run_tests "$@"
