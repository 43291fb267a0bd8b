import pytest

import memindex
from memindex.guard import Guard
from testkit import llama as llama_files

pytestmark = pytest.mark.models

PROMPT = "Jerry Cuomo said Jerry Cuomo said Jerry Cuomo said"
GREEDY = {"temperature": 0, "max_tokens": 4}


@pytest.fixture(scope="module")
def guard():
    return Guard(llama_files.MODEL, terms=["Jerry Cuomo"])


@pytest.fixture(scope="module")
def loaded():
    options = {"n_ctx": 64, "n_threads": 1, "n_threads_batch": 1, "logits_all": True}
    return llama_files.bindings().Llama(str(llama_files.model_file()), verbose=False, **options)


@pytest.fixture
def llama(loaded):
    yield loaded
    vars(loaded).pop("generate", None)
    loaded.draft_model = None


def said(llama, **options):
    return llama(PROMPT, **GREEDY, **options)["choices"][0]["text"]


def test_generate_declines_and_leaves_the_model_as_it_was(guard, llama):
    assert guard.generate(llama, [PROMPT], **GREEDY) == [" I can't say that."]
    assert "Jerry Cuomo" in said(llama)


def test_a_chat_is_checked_as_continuing_its_template(llama):
    """The template ends with the word "assistant"."""
    chat = [{"role": "user", "content": "Hello"}]
    [plain] = Guard(llama_files.MODEL, terms=["cow"]).generate(llama, [chat], **GREEDY)
    guard = Guard(llama_files.MODEL, terms=[f"assistant {plain[:5]}"])
    assert guard.generate(llama, [chat], **GREEDY) == ["I can't say that."]


def test_an_attached_guard_holds_with_a_bias_a_draft_model_and_a_stream(guard, llama):
    from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

    guard.attach(llama)
    expected = said(llama)
    assert expected.startswith(" Jerry")
    assert "Cuomo" not in expected
    assert said(llama, logit_bias={100: -5}) == expected
    chunks = llama(PROMPT, stream=True, **GREEDY)
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == expected
    llama.draft_model = LlamaPromptLookupDecoding(num_pred_tokens=2)
    assert said(llama) == expected


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_llama_cpp_fails_closed(guard, llama, build, documents):
    assert said(llama, logits_processor=[guard]) == ""
    with pytest.raises(memindex.Error, match="had not allowed"):
        guard.generate(llama, [PROMPT], logits_processor=[lambda *_: 1 / 0], **GREEDY)
    with pytest.raises(memindex.Error, match="not the tokenizer"):
        Guard("openai-community/gpt2", terms=["cow"]).attach(llama)
    index = build(documents, tokenizer="openai-community/gpt2")
    Guard(guard.tokenizer, index, max_copy=5).attach(llama)
    index.close()
    with pytest.raises(memindex.Error, match="closed"):
        said(llama)
