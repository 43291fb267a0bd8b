"""The documents in every file under samples/, and the script that wrote those files.

Each format's own writer is used. They cannot share an environment, so install one group and run
`python tests/corpus/sample_corpus.py GROUP`:

    datatrove    datatrove 0.10.1
    datasets     datasets 5.2.0, lm-dataformat 0.0.20
    dolma        dolma 1.2.1
    infinigram   infini-gram 2.6.0
    litdata      litdata 0.2.78
    olmo         ai2-olmo-core 3.0.0
    megatron     megatron-core 0.16.1, and a torch that has torch.jit.script
    multimodal   the same
    mds          mosaicml-streaming 0.13.0
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parent / "samples"
EOS = 50256
WINDOW = 128
DOCUMENTS = [[(7919 * (31 * n + i) + i * i) % EOS for i in range(5 + 11 * n)] for n in range(9)]
WIDE_EOS = 100257
WIDE_DOCUMENTS = [[2 * token % WIDE_EOS for token in document] for document in DOCUMENTS]
TEXTS = ["First line.\nSecond, with “quotes”.", "Привет, мир 🌍", "a\u2028b\tc", 'x = "\\n"']
STREAM = [token for document in DOCUMENTS for token in [*document, EOS]]
WINDOWS = [STREAM[at : at + WINDOW] for at in range(0, len(STREAM) - WINDOW + 1, WINDOW)]
LITDATA_OF_IDS = ("tokens", "chunk-zstd", "batch-zstd", "sample-zstd", "lists", "matrices")


def fresh(name):
    shutil.rmtree(SAMPLES / name, ignore_errors=True)
    (SAMPLES / name).mkdir(parents=True)
    return SAMPLES / name


def datatrove():
    from datatrove.pipeline.tokens.megatron_tokenizer import MegatronTokenizedFile
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile

    for name, documents, eos, size, tokenizer in [
        ("datatrove", DOCUMENTS, [EOS], 2, "gpt2"),
        ("datatrove-wide", WIDE_DOCUMENTS, [], 4, None),
    ]:
        file = TokenizedFile(
            str(fresh(name)),
            "000.ds",
            save_loss_metadata=True,
            save_final_metadata=True,
            tokenizer_name_or_path=tokenizer,
            token_size=size,
        )
        for document in documents:
            file.write(document + eos, np.ones(len(document + eos)))
        file.close()
    file = MegatronTokenizedFile(str(fresh("megatron-by-datatrove")), "corpus")
    for document in DOCUMENTS:
        file.write([*document, EOS])
    file.close()


def datasets():
    import lm_dataformat
    from datasets import Dataset, DatasetDict

    ids = [f"doc-{n}" for n in range(len(DOCUMENTS))]
    tokens = Dataset.from_dict({"input_ids": DOCUMENTS, "id": ids})
    DatasetDict({"train": tokens}).save_to_disk(fresh("datasets-arrow"), num_shards={"train": 2})
    pads = [len(DOCUMENTS[-1]) - len(document) for document in DOCUMENTS]
    padded = {
        "input_ids": [[0] * pad + row for pad, row in zip(pads, DOCUMENTS, strict=True)],
        "attention_mask": [[0] * pad + [1] * (len(DOCUMENTS[-1]) - pad) for pad in pads],
    }
    Dataset.from_dict(padded).to_parquet(fresh("datasets-padded") / "train.parquet", batch_size=4)
    urls = [f"https://example.org/{n}" for n in range(len(TEXTS))]
    text = Dataset.from_dict({"text": TEXTS, "id": ids[: len(TEXTS)], "url": urls})
    text.to_parquet(fresh("datasets-text") / "train.parquet")
    text.to_json(fresh("datasets-json") / "train.jsonl")
    text.to_csv(fresh("datasets-csv") / "train.csv")
    archive = lm_dataformat.Archive(str(folder := fresh("pile")))
    for document in TEXTS:
        archive.add_data(document, meta={"pile_set_name": "Sample"})
    archive.commit()
    (folder / "current_chunk_incomplete").unlink()
    next(folder.iterdir()).rename(folder / "00.jsonl.zst")


def dolma():
    from dolma.tokenizer.data_types import TokenizerOutput
    from dolma.tokenizer.memmap_writer import MemmapWriter

    for name, documents, eos, dtype in [
        ("dolma", DOCUMENTS, EOS, np.uint16),
        ("dolma-wide", WIDE_DOCUMENTS, WIDE_EOS, np.uint32),
    ]:
        with MemmapWriter(str(fresh(name) / "part-0-00000"), np.dtype(dtype), 4096) as writer:
            for n, document in enumerate(documents):
                label = f'doc, "{n}"', "in/000.json.gz", n + 1
                writer.write(TokenizerOutput.from_tokens(*label, [*document, eos]))


def infinigram():
    with tempfile.TemporaryDirectory() as inputs:
        records = [{"text": text, "id": f"doc-{n}"} for n, text in enumerate(TEXTS)]
        Path(inputs, "in.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
        folders = ["--data_dir", inputs, "--save_dir", str(fresh("infini-gram").resolve())]
        options = "--token_dtype u8 --add_metadata --mem 1 --cpus 1 --ulimit 1024".split()  # noqa: SIM905
        command = [sys.executable, "-m", "infini_gram.indexing", *folders, *options]
        subprocess.run(command, check=True)


def megatron():
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    stem = fresh("megatron-sentences") / "corpus_text_sentence"
    builder = IndexedDatasetBuilder(f"{stem}.bin", dtype=np.int32)
    for document in WIDE_DOCUMENTS:
        builder.add_document(np.array(document), [2, len(document) - 2])
    builder.finalize(f"{stem}.idx")


def multimodal():
    import torch
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    stem = fresh("megatron-multimodal") / "corpus"
    builder = IndexedDatasetBuilder(f"{stem}.bin", dtype=np.int32, multimodal=True)
    for n, document in enumerate(DOCUMENTS):
        builder.add_item(torch.tensor([*document, EOS]))
        if n % 2:
            builder.add_item(torch.arange(-8, 8), mode=1)
        builder.end_document()
    builder.finalize(f"{stem}.idx")


def olmo():
    from olmo_core.data.utils import write_document_indices

    ids = np.array(STREAM[:-1], np.uint32)  # its table leaves out a last document with no separator
    ids.tofile(path := fresh("olmo-core") / "token_ids_part_0000.npy")
    np.ones(len(ids), bool).tofile(path.with_name("labels_mask_part_0000.npy"))
    write_document_indices(path, dtype=np.uint32, eos_token_id=EOS)


def litdata():
    import torch
    from litdata.streaming import Cache
    from litdata.streaming.item_loader import TokensLoader

    def write(name, samples, **options):
        cache = Cache(str(fresh(f"litdata-{name}")), chunk_bytes=1 << 20, **options)
        for n, sample in enumerate(samples):
            cache[n] = sample
        cache.done()
        cache.merge()

    tensors = [torch.tensor([EOS, *document], dtype=torch.int32) for document in DOCUMENTS]
    write("tokens", tensors, item_loader=TokensLoader())
    write(
        "chunk-zstd",
        tensors,
        item_loader=TokensLoader(),
        compression="zstd",
        compression_level="chunk",
    )
    rows = [{"input_ids": np.array(d, np.uint16), "id": n} for n, d in enumerate(DOCUMENTS)]
    write("batch-zstd", rows, compression="zstd", compression_batch_size=4)
    write("sample-zstd", rows, compression="zstd", compression_level="sample")
    write("lists", [{"input_ids": document} for document in DOCUMENTS])
    write("matrices", [{"input_ids": torch.tensor([document])} for document in DOCUMENTS])
    write("strings", TEXTS)
    write(
        "text",
        [{"text": text, "meta": {"n": n}} for n, text in enumerate(TEXTS)],
        compression="zstd",
    )


def mds():
    from streaming import MDSWriter

    def write(name, columns, samples, **options):
        with MDSWriter(out=str(fresh(name)), columns=columns, **options) as writer:
            for sample in samples:
                writer.write(sample)

    rows = [{"tokens": np.array(d, np.int32), "id": n} for n, d in enumerate(DOCUMENTS)]
    write("mds", {"tokens": "ndarray:int32", "id": "int"}, rows, size_limit=1200)
    for codec in ("zstd", "gz", "bz2", "br", "snappy"):
        write(f"mds-{codec}", {"tokens": "ndarray", "id": "pkl"}, rows, compression=codec)
    rows = [{"tokens": np.array(window, np.int64).tobytes()} for window in WINDOWS]
    write("mds-packed", {"tokens": "bytes"}, rows, compression="zstd")
    rows = [{"text": text, "meta": {"n": n}} for n, text in enumerate(TEXTS)]
    write("mds-text", {"text": "str", "meta": "json"}, rows)


if __name__ == "__main__":
    groups = (datatrove, datasets, dolma, infinigram, litdata, megatron, multimodal, mds, olmo)
    {group.__name__: group for group in groups}[sys.argv[1]]()
