#!/bin/sh
# Three small real examples. `make demo` runs this.
set -eu
tofro=$(realpath "${TOFRO:-build/tofro}")
cd "$(dirname "$0")"
show() { printf '\n%s\n$ tofro %s\n' "$1" "$2" && eval "\"\$tofro\" $2"; }

show "The backward table of a four-state HMM on TAGA:" \
  "hmm backward models/taga.json data/taga.fa --linear --digits 5"
show "Its posteriors:" \
  "hmm posterior models/taga.json data/taga.fa --digits 5"
show "The genome of phage lambda, segmented by posterior decoding:" \
  "hmm decode models/lambda.json data/lambda.fa.gz --method posterior | cut -f 1-4"

speech="data/speech.npy --vocab data/speech_vocab.json --text-file data/speech.txt"
show "The CTC loss of \"$(cat data/speech.txt)\" on a recording of it:" "ctc loss $speech"
printf '\nIts posteriors, where a letter has over 0.1 in the first second:\n$ tofro ctc posterior %s\n' "$speech"
# shellcheck disable=SC2086
"$tofro" ctc posterior $speech --digits 3 | awk -F '\t' '
  NR == 1 { for (i = 2; i <= NF; i++) token[i] = $i; print "frame\ttoken\tposterior"; next }
  $1 < 50 { for (i = 2; i <= NF; i++) if ($i > 0.1 && token[i] ~ /^[A-Z]$/) print $1 "\t" token[i] "\t" $i }'
show "When each word is spoken:" "ctc align $speech --frame-seconds 0.02 | cut -f 1-3,6"
