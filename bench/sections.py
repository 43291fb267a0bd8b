"""The sections of the benchmark, in the order of the run and of the performance page."""

SECTIONS: dict[str, list[list[str]]] = {
    # Each module, with the options of each of its runs.
    "build": [["--corpus", "prose"], ["--corpus", "200m"]],
    "merging": [[]],
    "queries": [["--corpus", "full"], ["--corpus", "unseen", "--tokenizer", "pythia"]],
    "calls": [[]],
    "strings": [[]],
    "explore": [[]],
    "shards": [[]],
    "cold": [[]],
    "inputs": [[]],
    "interfaces": [["--corpus", "prose"], ["--corpus", "full"], ["--corpus", "unseen"]],
    "ui": [[]],
    "service": [["--soak"]],
    "text": [[]],
    "reading": [[]],
    "scale": [[]],
    "audit": [[]],
    "onepass": [[]],
    "contamination": [[]],
    "guard": [[]],
    "extraction": [[]],
    "scoring": [[]],
}
