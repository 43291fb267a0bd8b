"""Files that are known, by name, to hold no documents."""

from memindex.corpus.examining.folder import Folder

_SIDECARS = "|".join(
    [
        r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.git(attributes|ignore|keep|modules)?",
        r"_SUCCESS|_(common_)?metadata|\..*\.crc",  # Spark
        r"dataset_(infos?|dict)\.json|.*\.(arrow|incomplete_info|builder)\.lock",
        r".*\.signals\.json\.gz|.*\.minhash\.parquet|.*\.duplicates\.parquet",  # RedPajama 2
        r".*(_(doc|sample|shuffle)_idx|(document|sample|shuffle)_index)\.npy",  # Megatron's caches
        r".*-GPTDataset-.*description\.txt",
        r"meta\.pkl",  # nanoGPT
    ]
)
_TOKENIZER_FILES = (
    r"tokenizer(_config)?\.json|tokenizer\.model|special_tokens_map\.json|added_tokens\.json"
    r"|(gpt2-)?(vocab\.json|merges\.txt)"
)
_REASONS = {
    r".*\.(pkl|pickle|pt|pth|ckpt|joblib)": "a pickle, which memindex never loads",
    r".*\.(zip|npz|7z|rar|tgz|tar(\.\w+)?)": "an archive: unpack it to index what it holds",
    r".*\.(part|partial|crdownload|incomplete|aria2)": "an unfinished download",
}


def set_aside(folder: Folder) -> None:
    folder.ignore(*(match.string for match in folder.unclaimed(f"{_SIDECARS}|{_TOKENIZER_FILES}")))
    for pattern, reason in _REASONS.items():
        for match in folder.unclaimed(pattern):
            folder.skip(match.string, reason)
    if folder.whole:
        for match in folder.unclaimed(r"\..*"):
            folder.skip(match.string, "a hidden file")
