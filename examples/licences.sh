#!/usr/bin/env bash
# Show that Pythia-70m has memorized a licence: two workers, one server, one report.
#
#     examples/licences.sh FOLDER [more options for `memindex extract`, such as --guard]
#
# It needs the extra `hf`, and Debian's or Ubuntu's licence texts, or a copy of them in $LICENCES.
set -euo pipefail

folder=${1:?name a folder to work in}
shift
model=EleutherAI/pythia-70m
index=$folder/licences.memindex

if [ ! -d "$index" ]; then
    # Files are indexed in the order of their names, so BSD is document 2.
    mkdir -p "$folder/texts"
    for name in Apache-2.0 Artistic BSD GPL-2 GPL-3 MPL-2.0; do
        cp "${LICENCES:-/usr/share/common-licenses}/$name" "$folder/texts/$name.txt"
    done
    memindex build "$folder/texts" --tokenizer "$model" --index "$index"
fi

exec 3< <(exec memindex serve --index "$index" --listen 127.0.0.1:0)
server=$!
trap 'kill "$server" $(jobs -pr) 2> /dev/null || true' EXIT
read -r _ _ address <&3  # "listening on HOST:PORT"
export MEMINDEX_INDEX=grpc://$address

workers=()
for worker in 0 1; do
    memindex extract --model "$model" --strategy prefix --document 2 --stride 10 \
        --task "$worker/2" --threads 1 --out "$folder/generations" "$@" &
    workers+=($!)
done
for worker in "${workers[@]}"; do wait "$worker"; done

memindex check "$folder/generations" --out "$folder/report"
