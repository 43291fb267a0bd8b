"""What the name of a file says about it, whatever its format."""

import re

from memindex.corpus.examining.folder import Folder
from memindex.corpus.outcomes import Skip

_COMPANIONS = {
    "the system's or a tool's own file": r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini"
    r"|\.git(attributes|ignore|keep|modules)?",
    "a marker of Spark": r"_SUCCESS|_(common_)?metadata|\..*\.crc",
    "a description of the dataset": r"dataset_(infos?|dict)\.json|dataset_statistics\.(json|txt)"
    r"|.*\.(arrow|incomplete_info|builder)\.lock",
    "annotations of RedPajama": r".*\.signals\.json\.gz|.*\.(minhash|duplicates)\.parquet",
    "a cache of Megatron": r".*(_(doc|sample|shuffle)_idx|(document|sample|shuffle)_index)\.npy"
    r"|.*-GPTDataset-.*description\.txt",
    "a mask of OLMo": r"labels?_mask.*\.npy",
    "an index of a tar file": r".*\.tar\.(idx|index)",
    "a tokenizer's file": r"tokenizer(_config)?\.json|special_tokens_map\.json|added_tokens\.json"
    r"|(tokenizer|spiece|sentencepiece(\.bpe)?)\.model|chat_template\.jinja|meta\.pkl"
    r"|(gpt2-)?(vocab\.json|merges\.txt)",
}
_MODELS = (
    r"(pytorch_model|adapter_model|training_args).*\.bin|(.*_)?model.*\.safetensors|.*\.(gguf|onnx)"
)

COMPANION = re.compile("|".join(_COMPANIONS.values()), re.IGNORECASE)
DOCUMENTATION = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|datasheet|(md5|sha\d+)sums?|checksums?)"
    r"(\.(md|txt|rst|cff|bib))?|.*\.(md5|sha\d+)",
    re.IGNORECASE,
)
LOG = re.compile(r".*\.log", re.IGNORECASE)
SCRIPT = re.compile(r".*\.(py|sh|sbatch|slurm|ya?ml|toml|cfg|ini|vocab)", re.IGNORECASE)
UNFINISHED = re.compile(r".*\.(part|partial|crdownload|download|incomplete|aria2)", re.IGNORECASE)
PICKLE = re.compile(r".*\.(pkl|pickle|pt|pth|pyd|ckpt|joblib)", re.IGNORECASE)
NOT_TEXT = re.compile(
    r".*\.(png|jpe?g|gif|webp|bmp|ico|icns|tiff?|heic|avif|psd|wav|mp[34]|flac|ogg|opus|m4a|aiff?|au"
    r"|avi|mov|mkv|webm|[ot]tf|eot|woff2?|py[co]|class|wasm|[oa]|so|dylib|dll|exe)",
    re.IGNORECASE,
)
"""Images, recordings, fonts and compiled programs."""
_DATA = r".*\.(jsonl|ndjson|parquet|arrow|tar|warc|wet|bin|npy|txt|csv|zst|gz)(\..*)?"


def skip_known_names(folder: Folder) -> None:
    for detail, pattern in _COMPANIONS.items():
        folder.skip(pattern, detail)
    if "tokenizer_config.json" in folder.wanted:
        folder.skip(r"vocab\.txt", "a tokenizer's file")
    folder.skip(_MODELS, "a model", Skip.NOT_TEXT)
    if folder.whole:
        folder.skip(rf"(?!\.{_DATA}$)\..*", "a hidden file", Skip.HIDDEN)
