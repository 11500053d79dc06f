# For tests of what a format costs: the issue slots for each weight, in the main loop of one token's product.

# issue_slots TARGET FORMAT
issue_slots() {
  lanegen show --target "$1" --format "$2" --op mul_mat --variant decode1 |
    awk '$1 == "cost" { cost = $2 } END { print cost; exit !cost }'
}

# costs_at_most FACTOR TARGET FORMAT RELATIVE
costs_at_most() {
  local cost limit
  cost=$(issue_slots "$2" "$3")
  limit=$(issue_slots "$2" "$4")
  awk "BEGIN { exit !($cost <= $1 * $limit) }" || fail "on $2, $3 costs $cost, which is over $1 times the $limit of $4"
}
