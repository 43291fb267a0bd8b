"""The functions that take a command's options as keywords."""

import pytest

import memindex
from memindex.contamination import find_contamination
from memindex.errors import ArgumentTypeError
from memindex.extract import extract


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: memindex.build("corpus", **options),
        lambda **options: memindex.check("answers", **options),
        lambda **options: find_contamination("quiz", **options),
        lambda **options: memindex.score("model", **options),
        lambda **options: extract("model", "prefix", **options),
    ],
)
def test_an_unknown_keyword_is_one_kind_of_error(call):
    with pytest.raises(ArgumentTypeError, match=r"^unknown option: feild$"):
        call(feild="a", threads=1)
