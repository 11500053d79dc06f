#!/usr/bin/env bash
# links.sh FOLDER: every link of the pages below it leads to a file, and to a heading that the file has.
set -euo pipefail

headings() {
  sed -n '/^```/,/^```/d; s/^#\+ //; T; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p' "$1"
}

count=0 dead=0
while read -r page; do
  while read -r link; do
    count=$((count + 1))
    target=$(dirname "$page")/${link%%#*}
    [[ $link != '#'* ]] || target=$page
    [[ -e $target ]] && { [[ $link != *'#'* ]] || grep -qx -e "${link#*#}" <<<"$(headings "$target")"; } && continue
    echo "$page has a dead link: $link"
    dead=$((dead + 1))
  done < <(sed '/^```/,/^```/d; s/`[^`]*`//g' "$page" | grep -oP '\]\(\K[^)\s:]+(?=\))')
done < <(find "$1" -mindepth 1 \( -name 'build*' -o -name '.*' \) -prune -o -name '*.md' -print)
echo "$count links, $dead dead"
((count > 30 && dead == 0))
