#!/usr/bin/env bash
# Runs one fuzzer: run.sh CORPORA NAME [libFuzzer's flags]. An input that fails stays in CORPORA.
set -euo pipefail
corpus=$1/$2

if ! "build-sanitize/tests/fuzz/fuzz_$2" -dict="$corpus.dict" -artifact_prefix="$corpus-" \
  -max_len=8192 -timeout=60 -rss_limit_mb=4096 "${@:3}" "$corpus" 2>"$corpus.log"; then
  tail -n 100 "$corpus.log"
  exit 1
fi
echo "$2: $(tail -n 1 "$corpus.log")"
