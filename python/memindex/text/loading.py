"""From what a user calls a tokenizer to a `Tokenizer`."""

from pathlib import Path

from memindex.errors import ArgumentError
from memindex.text.tokenizer import Tokenizer

DEFAULT_TOKENIZER = "openai-community/gpt2"


def load_tokenizer(spec: object, *, fold: bool = False) -> Tokenizer:
    """Load a hub name, a `tokenizer.json` or its folder, `bytes`, or a transformers object."""
    if spec == "bytes":
        return Tokenizer("bytes", None, None, fold)
    import tokenizers

    name = str(getattr(spec, "name_or_path", spec))
    try:
        if backend := getattr(spec, "backend_tokenizer", None):
            engine = tokenizers.Tokenizer.from_str(backend.to_str())
        elif (path := Path(name)).exists():
            engine = tokenizers.Tokenizer.from_file(
                str(path / "tokenizer.json" if path.is_dir() else path)
            )
        else:
            engine = tokenizers.Tokenizer.from_pretrained(name)
    except Exception as error:
        raise ArgumentError(f"cannot load the tokenizer {name}: {error}") from error
    engine.no_padding()
    engine.no_truncation()
    engine.post_processor = None
    ends = (engine.token_to_id(token) for token in ("<|endoftext|>", "</s>"))
    return Tokenizer(name, engine.to_str(), next((i for i in ends if i is not None), None), fold)
