"""llama.cpp for tests: its server, its Python bindings, and a small chat model in its format.

`make test-models` installs conda-forge's build in `.cache/llama`. It cannot share the environment
of the tests, since it needs MKL and the torch there excludes it.
"""

import importlib
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _installation():
    folder = Path(__file__).parents[1] / ".cache" / "llama"
    if not (folder / "bin" / "llama-server").exists():
        pytest.skip("needs llama.cpp, which `make test-models` installs with micromamba")
    return folder


def bindings():
    """The module `llama_cpp`. It calls the library through ctypes, so any Python can load it."""
    library = _installation() / "lib"
    os.environ["LLAMA_CPP_LIB_PATH"] = str(library)
    sys.path.append(str(min(library.glob("python3.*/site-packages"))))
    try:
        return importlib.import_module("llama_cpp")
    finally:
        sys.path.pop()


def model_file():
    """`MODEL` as a GGUF file, which is written on first use."""
    path = _installation() / "smollm2.gguf"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        _convert(partial)
        partial.rename(path)
    return path


def _convert(path):
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    layers, width = config["num_hidden_layers"], config["hidden_size"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    file = gguf.GGUFWriter(path, "llama")
    file.add_block_count(layers)
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(width)
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(heads["q_proj"])
    file.add_head_count_kv(heads["k_proj"])
    file.add_rope_freq_base(config["rope_theta"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids, special = tokenizer["model"]["vocab"], {t["content"] for t in tokenizer["added_tokens"]}
    tokens, kinds = sorted(ids, key=ids.get), gguf.TokenType
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens)
    file.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(file)

    names, q8 = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for source, tensor in load_file(folder / "model.safetensors").items():
        name, weights = names.get_name(source, try_suffixes=[".weight"]), tensor.float().numpy()
        if count := heads.get(source.split(".")[-2]):
            # Rotary embeddings pair the two halves of a head in transformers, and neighbours here.
            weights = weights.reshape(count, 2, -1, width).swapaxes(1, 2).reshape(-1, width)
        if weights.ndim == 1:
            file.add_tensor(name, weights)
        else:
            file.add_tensor(name, gguf.quantize(weights, q8), raw_dtype=q8)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def get(url):
    """The JSON at a loopback address, whatever proxy is set."""
    with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        return json.load(reply)


@contextmanager
def server(*options):
    """Serve `MODEL` on loopback with llama-server, and give its address, without `/v1`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [_installation() / "bin" / "llama-server", "--model", model_file(), "--log-disable"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "1024"]
    with subprocess.Popen([*command, *options]) as process:
        try:
            url, ready = f"http://127.0.0.1:{port}", None
            while not ready:
                assert process.poll() is None, "llama-server stopped"
                time.sleep(0.05)
                with suppress(OSError):
                    ready = get(f"{url}/health")
            yield url
        finally:
            process.kill()
