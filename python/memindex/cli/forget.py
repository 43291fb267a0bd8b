"""`memindex forget`."""

from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from memindex.cli.common import JsonOption, show_json, tell
from memindex.cli.options import Argument, Option
from memindex.errors import ArgumentError
from memindex.guard import Bias, Guard, Terms, logit_bias, read_terms
from memindex.guard.bias import DEFAULT_LIMIT
from memindex.opening import open_index

if TYPE_CHECKING:
    from memindex.extract.bias_trial import TrialAnswers

_LISTED = 40
_TRY = "Try it on a model"


def forget(
    terms: Annotated[
        list[str] | None,
        Argument(metavar="TERM...", help="Words or quoted phrases.", show_default=False),
    ] = None,
    terms_file: Annotated[
        Path | None,
        Option("--terms", metavar="FILE", help="A file of terms, one a line."),
    ] = None,
    allow: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="A word to spare where possible. Repeatable."),
    ] = None,
    tokenizer: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="The model's own tokenizer: a hub name, a file, or an encoding like o200k_base.",
        ),
    ] = None,
    index: Annotated[
        str | None,
        Option(metavar="DIR|ADDRESS", help="Use this index's tokenizer instead."),
    ] = None,
    limit: Annotated[int, Option(min=1, help="Most entries the API takes.")] = DEFAULT_LIMIT,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face model, or one at --endpoint.", group=_TRY),
    ] = None,
    prompt: Annotated[
        str | None,
        Option(help="Show the answer to this with and without.", group=_TRY),
    ] = None,
    may_decline: Annotated[
        bool,
        Option(
            "--may-decline",
            help="Tell the model that it may decline, so that it invents fewer names.",
            group=_TRY,
        ),
    ] = False,
    endpoint: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible API. The key is read from $OPENAI_API_KEY.",
            group=_TRY,
        ),
    ] = None,
    chat: Annotated[
        bool | None,
        Option(help="Chat or plain completion. By default chat if it can.", group=_TRY),
    ] = None,
    max_tokens: Annotated[int, Option(min=1, help="The longest answer.", group=_TRY)] = 60,
    as_json: JsonOption = False,
) -> None:
    """Print a logit_bias that keeps terms out of a model's output.

    This suppresses output and unlearns nothing. To erase text from an index, use `memindex remove`.
    """
    wanted = Terms(tuple(terms or ()), tuple(allow or ()))
    if terms_file is not None:
        wanted += read_terms(terms_file)
    if not wanted.banned:
        raise ArgumentError("name a term, or a file of them with --terms")
    if prompt is not None and model is None:
        raise ArgumentError("--prompt needs --model")
    if prompt is None and (may_decline or endpoint or chat is not None):
        raise ArgumentError("--may-decline, --endpoint and --chat need --model and --prompt")
    source = _tokenizer_source(tokenizer, index, None if endpoint else model)

    answers = None
    if model is not None and prompt is not None:
        from memindex.extract.bias_trial import BiasTrial
        from memindex.models.endpoint import Endpoint

        trial = BiasTrial(model, Endpoint(endpoint) if endpoint else None, max_tokens, chat)
        source = trial.tokenizer if source == model and trial.tokenizer else source
        bias = logit_bias(wanted, source, limit=limit)
        answers = trial.answers(prompt, bias, Guard(source, terms=wanted), may_decline)
    else:
        bias = logit_bias(wanted, source, limit=limit)

    if as_json:
        show_json(vars(bias) | ({"answers": answers._asdict()} if answers else {}))
    else:
        show_json(bias.logit_bias)
        _explain(bias, answers, filtered=endpoint is not None)


def _tokenizer_source(tokenizer: str | None, index: str | None, local_model: str | None) -> object:
    """There is no default, since a bias for another tokenizer silently bans other words."""
    if tokenizer is not None and index is not None:
        raise ArgumentError("give --tokenizer or --index, not both")
    if index is not None:
        with open_index(index) as opened:
            if opened.info.fold:
                raise ArgumentError("no model uses a folded index's tokenizer: give --tokenizer")
            return opened.require_tokenizer()
    if tokenizer is None and local_model is None:
        raise ArgumentError("a bias is a list of token ids, so name the model's --tokenizer")
    return tokenizer or local_model


def _explain(bias: Bias, answers: "TrialAnswers | None", filtered: bool) -> None:
    tell(f"Tokens banned ({len(bias.tokens):,}): {_some(list(map(repr, bias.tokens.values())))}")
    tell(f"Other words harmed ({len(bias.harmed):,}): {_some(bias.harmed) or 'none found'}")
    if answers:
        last = "With the bias and the filter" if filtered else "With the guard"
        for title, text in zip(("Without", "With the bias", last), answers, strict=True):
            tell(f"\n{title}:\n" + indent(text.strip() or "(nothing)", "  "))


def _some(items: list[str]) -> str:
    more = len(items) - _LISTED
    return ", ".join(items[:_LISTED]) + (f" and {more:,} more (see --json)" if more > 0 else "")
