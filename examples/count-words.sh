#!/bin/sh
# Counts the words in a message and in each file attached to it.
#
#     a2ax serve -- examples/count-words.sh
set -eu

echo "message: $(($(wc -w))) words"
for file in "$A2A_FILES"/*; do
  if [ -f "$file" ]; then
    echo "${file##*/}: $(($(wc -w <"$file"))) words"
  fi
done
