#!/usr/bin/env bash
# From a model's name to a report: how likely is it to write this system's copyright notices?
#
#     examples/score.sh MODEL FOLDER [more options for `memindex score`]
#
# It needs the extra `hf`, and Debian or Ubuntu. Or set $TEXTS to a corpus of your own.
set -euo pipefail

model=${1:?name a model, such as EleutherAI/pythia-70m}
folder=${2:?name a folder to work in}
shift 2
export MEMINDEX_INDEX=$folder/corpus.memindex

if [ ! -d "$MEMINDEX_INDEX" ]; then
    if [ -z "${TEXTS:-}" ]; then
        TEXTS=$folder/texts
        mkdir -p "$TEXTS"
        for path in /usr/share/doc/*/copyright; do
            package=${path%/*}
            [ ! -f "$path" ] || cp "$path" "$TEXTS/${package##*/}.txt"
        done
    fi
    memindex build "$TEXTS" --tokenizer "$model"
fi

memindex score --model "$model" --sample 100 --by-duplicates --prompt-tokens 10,50 \
    --out "$folder/scores" "$@"
