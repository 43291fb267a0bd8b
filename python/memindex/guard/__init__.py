"""Stop a model from emitting named terms or training text. Nothing is unlearned."""

from memindex.guard.bias import Bias, logit_bias
from memindex.guard.decoding import Guard
from memindex.guard.stream import StreamFilter
from memindex.guard.terms import Terms, read_terms

__all__ = ["Bias", "Guard", "StreamFilter", "Terms", "logit_bias", "read_terms"]
