"""One pass over a corpus with no index: every document goes past a filter, which keeps little.

The pass uses the build's readers, plan, journal and workers. So it takes every format, goes on
after an interruption, and can be spread over processes or a Ray cluster.
"""

from memindex.base.corpus_options import CorpusOptions
from memindex.onepass.corpus import Corpus, Filtered
from memindex.onepass.filtering import Collector, Filter

__all__ = ["Collector", "Corpus", "CorpusOptions", "Filter", "Filtered"]
