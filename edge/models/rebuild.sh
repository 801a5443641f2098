#!/usr/bin/env bash
# Rebuilds the bundled models. Usage: rebuild.sh AMI_MANIFEST
set -euo pipefail
models=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

bundle() {
    local name=$1
    shift
    turncue train "$@" -o "$work/$name"
    turncue export "$work/$name" -o "$models/$name.tflite"
}

bundle intention-timing intention "$1" --licence CC-BY-4.0 \
    --credit "AMI Meeting Corpus, from its manual transcripts, by way of pyannote/AMI-diarization-setup (CC BY 4.0)"

talk=$(turncue simulate --write-corpus "$work/talk" --badges 32 --seconds 900 --seed 1)
bundle speaking-demo speaking "$talk" --recipe motion --licence MIT
bundle intention-demo intention "$talk" --licence MIT
