# Written by proto/generate.py.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class View(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VIEW_UNSPECIFIED: _ClassVar[View]
    VIEW_TEXT: _ClassVar[View]
    VIEW_TOKENS: _ClassVar[View]
    VIEW_PACKED: _ClassVar[View]
    VIEW_LABEL: _ClassVar[View]
VIEW_UNSPECIFIED: View
VIEW_TEXT: View
VIEW_TOKENS: View
VIEW_PACKED: View
VIEW_LABEL: View

class Query(_message.Message):
    __slots__ = ("tokens", "text")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedScalarFieldContainer[int]
    text: str
    def __init__(self, tokens: _Optional[_Iterable[int]] = ..., text: _Optional[str] = ...) -> None: ...

class StringOptions(_message.Message):
    __slots__ = ("words", "ignore_case", "as_given")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_CASE_FIELD_NUMBER: _ClassVar[int]
    AS_GIVEN_FIELD_NUMBER: _ClassVar[int]
    words: bool
    ignore_case: bool
    as_given: bool
    def __init__(self, words: _Optional[bool] = ..., ignore_case: _Optional[bool] = ..., as_given: _Optional[bool] = ...) -> None: ...

class PackedIntegers(_message.Message):
    __slots__ = ("data", "width")
    DATA_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    width: int
    def __init__(self, data: _Optional[bytes] = ..., width: _Optional[int] = ...) -> None: ...

class PackedQueries(_message.Message):
    __slots__ = ("tokens", "lengths")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    tokens: PackedIntegers
    lengths: PackedIntegers
    def __init__(self, tokens: _Optional[_Union[PackedIntegers, _Mapping]] = ..., lengths: _Optional[_Union[PackedIntegers, _Mapping]] = ...) -> None: ...

class Expectation(_message.Message):
    __slots__ = ("fingerprint", "tokenizer_fingerprint", "subset")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    SUBSET_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    tokenizer_fingerprint: str
    subset: Subset
    def __init__(self, fingerprint: _Optional[str] = ..., tokenizer_fingerprint: _Optional[str] = ..., subset: _Optional[_Union[Subset, _Mapping]] = ...) -> None: ...

class Subset(_message.Message):
    __slots__ = ("group", "groups", "layout")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    group: int
    groups: int
    layout: str
    def __init__(self, group: _Optional[int] = ..., groups: _Optional[int] = ..., layout: _Optional[str] = ...) -> None: ...

class Occurrence(_message.Message):
    __slots__ = ("document", "offset", "source", "row", "id")
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    document: int
    offset: int
    source: str
    row: int
    id: str
    def __init__(self, document: _Optional[int] = ..., offset: _Optional[int] = ..., source: _Optional[str] = ..., row: _Optional[int] = ..., id: _Optional[str] = ...) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ("tokens", "documents", "shards", "tokenizer", "fingerprint", "tokenizer_fingerprint", "fold", "bytes", "format", "max_query_tokens", "packed", "lost", "subset", "limits", "checked")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    FOLD_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MAX_QUERY_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    SUBSET_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    CHECKED_FIELD_NUMBER: _ClassVar[int]
    tokens: int
    documents: int
    shards: int
    tokenizer: str
    fingerprint: str
    tokenizer_fingerprint: str
    fold: bool
    bytes: int
    format: int
    max_query_tokens: int
    packed: bool
    lost: _containers.RepeatedScalarFieldContainer[str]
    subset: Subset
    limits: Limits
    checked: bool
    def __init__(self, tokens: _Optional[int] = ..., documents: _Optional[int] = ..., shards: _Optional[int] = ..., tokenizer: _Optional[str] = ..., fingerprint: _Optional[str] = ..., tokenizer_fingerprint: _Optional[str] = ..., fold: _Optional[bool] = ..., bytes: _Optional[int] = ..., format: _Optional[int] = ..., max_query_tokens: _Optional[int] = ..., packed: _Optional[bool] = ..., lost: _Optional[_Iterable[str]] = ..., subset: _Optional[_Union[Subset, _Mapping]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., checked: _Optional[bool] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("message_bytes", "query_tokens", "queries", "rows", "queued_bytes", "calls")
    MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    QUERY_TOKENS_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_BYTES_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    message_bytes: int
    query_tokens: int
    queries: int
    rows: int
    queued_bytes: int
    calls: int
    def __init__(self, message_bytes: _Optional[int] = ..., query_tokens: _Optional[int] = ..., queries: _Optional[int] = ..., rows: _Optional[int] = ..., queued_bytes: _Optional[int] = ..., calls: _Optional[int] = ...) -> None: ...

class GetTokenizerRequest(_message.Message):
    __slots__ = ("expect",)
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ...) -> None: ...

class GetTokenizerResponse(_message.Message):
    __slots__ = ("fingerprint", "tokenizer")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    tokenizer: bytes
    def __init__(self, fingerprint: _Optional[str] = ..., tokenizer: _Optional[bytes] = ...) -> None: ...

class LongestMatchRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "min_length")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    min_length: int
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., min_length: _Optional[int] = ...) -> None: ...

class LongestMatchResponse(_message.Message):
    __slots__ = ("fingerprint", "start", "length", "char_start", "char_end")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    CHAR_START_FIELD_NUMBER: _ClassVar[int]
    CHAR_END_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    start: _containers.RepeatedScalarFieldContainer[int]
    length: _containers.RepeatedScalarFieldContainer[int]
    char_start: _containers.RepeatedScalarFieldContainer[int]
    char_end: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., start: _Optional[_Iterable[int]] = ..., length: _Optional[_Iterable[int]] = ..., char_start: _Optional[_Iterable[int]] = ..., char_end: _Optional[_Iterable[int]] = ...) -> None: ...

class MatchLengthsRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ...) -> None: ...

class MatchLengthsResponse(_message.Message):
    __slots__ = ("fingerprint", "results", "packed")
    class Result(_message.Message):
        __slots__ = ("lengths",)
        LENGTHS_FIELD_NUMBER: _ClassVar[int]
        lengths: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, lengths: _Optional[_Iterable[int]] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    results: _containers.RepeatedCompositeFieldContainer[MatchLengthsResponse.Result]
    packed: PackedIntegers
    def __init__(self, fingerprint: _Optional[str] = ..., results: _Optional[_Iterable[_Union[MatchLengthsResponse.Result, _Mapping]]] = ..., packed: _Optional[_Union[PackedIntegers, _Mapping]] = ...) -> None: ...

class ScanRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "min_length")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    min_length: int
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., min_length: _Optional[int] = ...) -> None: ...

class ScanResponse(_message.Message):
    __slots__ = ("fingerprint", "query", "start", "length", "char_start", "char_end")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    CHAR_START_FIELD_NUMBER: _ClassVar[int]
    CHAR_END_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    query: _containers.RepeatedScalarFieldContainer[int]
    start: _containers.RepeatedScalarFieldContainer[int]
    length: _containers.RepeatedScalarFieldContainer[int]
    char_start: _containers.RepeatedScalarFieldContainer[int]
    char_end: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., query: _Optional[_Iterable[int]] = ..., start: _Optional[_Iterable[int]] = ..., length: _Optional[_Iterable[int]] = ..., char_start: _Optional[_Iterable[int]] = ..., char_end: _Optional[_Iterable[int]] = ...) -> None: ...

class CountRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "strings")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    strings: StringOptions
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., strings: _Optional[_Union[StringOptions, _Mapping]] = ...) -> None: ...

class CountResponse(_message.Message):
    __slots__ = ("fingerprint", "counts")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...

class CountDocumentsRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "limit", "strings")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    limit: int
    strings: StringOptions
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., limit: _Optional[int] = ..., strings: _Optional[_Union[StringOptions, _Mapping]] = ...) -> None: ...

class CountDocumentsResponse(_message.Message):
    __slots__ = ("fingerprint", "counts")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...

class LocateRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "limit", "columns", "strings")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    limit: int
    columns: bool
    strings: StringOptions
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., limit: _Optional[int] = ..., columns: _Optional[bool] = ..., strings: _Optional[_Union[StringOptions, _Mapping]] = ...) -> None: ...

class LocateResponse(_message.Message):
    __slots__ = ("fingerprint", "results", "columns")
    class Result(_message.Message):
        __slots__ = ("occurrences",)
        OCCURRENCES_FIELD_NUMBER: _ClassVar[int]
        occurrences: _containers.RepeatedCompositeFieldContainer[Occurrence]
        def __init__(self, occurrences: _Optional[_Iterable[_Union[Occurrence, _Mapping]]] = ...) -> None: ...
    class Columns(_message.Message):
        __slots__ = ("lengths", "names", "document", "offset", "source", "row", "id")
        LENGTHS_FIELD_NUMBER: _ClassVar[int]
        NAMES_FIELD_NUMBER: _ClassVar[int]
        DOCUMENT_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        SOURCE_FIELD_NUMBER: _ClassVar[int]
        ROW_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        lengths: _containers.RepeatedScalarFieldContainer[int]
        names: _containers.RepeatedScalarFieldContainer[str]
        document: _containers.RepeatedScalarFieldContainer[int]
        offset: _containers.RepeatedScalarFieldContainer[int]
        source: _containers.RepeatedScalarFieldContainer[int]
        row: _containers.RepeatedScalarFieldContainer[int]
        id: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, lengths: _Optional[_Iterable[int]] = ..., names: _Optional[_Iterable[str]] = ..., document: _Optional[_Iterable[int]] = ..., offset: _Optional[_Iterable[int]] = ..., source: _Optional[_Iterable[int]] = ..., row: _Optional[_Iterable[int]] = ..., id: _Optional[_Iterable[int]] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    results: _containers.RepeatedCompositeFieldContainer[LocateResponse.Result]
    columns: LocateResponse.Columns
    def __init__(self, fingerprint: _Optional[str] = ..., results: _Optional[_Iterable[_Union[LocateResponse.Result, _Mapping]]] = ..., columns: _Optional[_Union[LocateResponse.Columns, _Mapping]] = ...) -> None: ...

class PlacesRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "limit", "strings")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    limit: int
    strings: StringOptions
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., limit: _Optional[int] = ..., strings: _Optional[_Union[StringOptions, _Mapping]] = ...) -> None: ...

class PlacesResponse(_message.Message):
    __slots__ = ("fingerprint", "query", "document", "offset")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    query: _containers.RepeatedScalarFieldContainer[int]
    document: _containers.RepeatedScalarFieldContainer[int]
    offset: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., query: _Optional[_Iterable[int]] = ..., document: _Optional[_Iterable[int]] = ..., offset: _Optional[_Iterable[int]] = ...) -> None: ...

class NextTokensRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "columns", "backoff")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    columns: bool
    backoff: bool
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., columns: _Optional[bool] = ..., backoff: _Optional[bool] = ...) -> None: ...

class NextTokensResponse(_message.Message):
    __slots__ = ("fingerprint", "results", "columns")
    class Result(_message.Message):
        __slots__ = ("tokens", "counts")
        TOKENS_FIELD_NUMBER: _ClassVar[int]
        COUNTS_FIELD_NUMBER: _ClassVar[int]
        tokens: _containers.RepeatedScalarFieldContainer[int]
        counts: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, tokens: _Optional[_Iterable[int]] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...
    class Columns(_message.Message):
        __slots__ = ("lengths", "tokens", "counts")
        LENGTHS_FIELD_NUMBER: _ClassVar[int]
        TOKENS_FIELD_NUMBER: _ClassVar[int]
        COUNTS_FIELD_NUMBER: _ClassVar[int]
        lengths: PackedIntegers
        tokens: PackedIntegers
        counts: PackedIntegers
        def __init__(self, lengths: _Optional[_Union[PackedIntegers, _Mapping]] = ..., tokens: _Optional[_Union[PackedIntegers, _Mapping]] = ..., counts: _Optional[_Union[PackedIntegers, _Mapping]] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    results: _containers.RepeatedCompositeFieldContainer[NextTokensResponse.Result]
    columns: NextTokensResponse.Columns
    def __init__(self, fingerprint: _Optional[str] = ..., results: _Optional[_Iterable[_Union[NextTokensResponse.Result, _Mapping]]] = ..., columns: _Optional[_Union[NextTokensResponse.Columns, _Mapping]] = ...) -> None: ...

class ContextLengthRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ...) -> None: ...

class ContextLengthResponse(_message.Message):
    __slots__ = ("fingerprint", "lengths")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    lengths: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., lengths: _Optional[_Iterable[int]] = ...) -> None: ...

class InfinigramRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ...) -> None: ...

class InfinigramResponse(_message.Message):
    __slots__ = ("fingerprint", "tokens", "context_length", "context_count", "count")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_COUNT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    tokens: _containers.RepeatedScalarFieldContainer[int]
    context_length: _containers.RepeatedScalarFieldContainer[int]
    context_count: _containers.RepeatedScalarFieldContainer[int]
    count: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, fingerprint: _Optional[str] = ..., tokens: _Optional[_Iterable[int]] = ..., context_length: _Optional[_Iterable[int]] = ..., context_count: _Optional[_Iterable[int]] = ..., count: _Optional[_Iterable[int]] = ...) -> None: ...

class SearchRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "strings", "clause_sizes", "within", "source", "id", "start", "stop", "limit", "places", "by_source")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    CLAUSE_SIZES_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    BY_SOURCE_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    strings: StringOptions
    clause_sizes: _containers.RepeatedScalarFieldContainer[int]
    within: int
    source: str
    id: str
    start: int
    stop: int
    limit: int
    places: int
    by_source: bool
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., strings: _Optional[_Union[StringOptions, _Mapping]] = ..., clause_sizes: _Optional[_Iterable[int]] = ..., within: _Optional[int] = ..., source: _Optional[str] = ..., id: _Optional[str] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., limit: _Optional[int] = ..., places: _Optional[int] = ..., by_source: _Optional[bool] = ...) -> None: ...

class SearchResponse(_message.Message):
    __slots__ = ("fingerprint", "total", "documents", "places", "sources", "unknown_source")
    class Place(_message.Message):
        __slots__ = ("document", "offset", "term")
        DOCUMENT_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        TERM_FIELD_NUMBER: _ClassVar[int]
        document: int
        offset: int
        term: int
        def __init__(self, document: _Optional[int] = ..., offset: _Optional[int] = ..., term: _Optional[int] = ...) -> None: ...
    class SourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_SOURCE_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    total: int
    documents: _containers.RepeatedScalarFieldContainer[int]
    places: _containers.RepeatedCompositeFieldContainer[SearchResponse.Place]
    sources: _containers.ScalarMap[str, int]
    unknown_source: bool
    def __init__(self, fingerprint: _Optional[str] = ..., total: _Optional[int] = ..., documents: _Optional[_Iterable[int]] = ..., places: _Optional[_Iterable[_Union[SearchResponse.Place, _Mapping]]] = ..., sources: _Optional[_Mapping[str, int]] = ..., unknown_source: _Optional[bool] = ...) -> None: ...

class TraceRequest(_message.Message):
    __slots__ = ("expect", "queries", "packed", "prompts", "sources")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    packed: PackedQueries
    prompts: _containers.RepeatedScalarFieldContainer[str]
    sources: int
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., packed: _Optional[_Union[PackedQueries, _Mapping]] = ..., prompts: _Optional[_Iterable[str]] = ..., sources: _Optional[int] = ...) -> None: ...

class TraceResponse(_message.Message):
    __slots__ = ("fingerprint", "results")
    class Source(_message.Message):
        __slots__ = ("place", "before", "match", "after", "score")
        PLACE_FIELD_NUMBER: _ClassVar[int]
        BEFORE_FIELD_NUMBER: _ClassVar[int]
        MATCH_FIELD_NUMBER: _ClassVar[int]
        AFTER_FIELD_NUMBER: _ClassVar[int]
        SCORE_FIELD_NUMBER: _ClassVar[int]
        place: Occurrence
        before: str
        match: str
        after: str
        score: float
        def __init__(self, place: _Optional[_Union[Occurrence, _Mapping]] = ..., before: _Optional[str] = ..., match: _Optional[str] = ..., after: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...
    class Span(_message.Message):
        __slots__ = ("start", "length", "char_start", "char_end", "text", "count", "documents", "sources")
        START_FIELD_NUMBER: _ClassVar[int]
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        CHAR_START_FIELD_NUMBER: _ClassVar[int]
        CHAR_END_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        COUNT_FIELD_NUMBER: _ClassVar[int]
        DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
        SOURCES_FIELD_NUMBER: _ClassVar[int]
        start: int
        length: int
        char_start: int
        char_end: int
        text: str
        count: int
        documents: int
        sources: _containers.RepeatedCompositeFieldContainer[TraceResponse.Source]
        def __init__(self, start: _Optional[int] = ..., length: _Optional[int] = ..., char_start: _Optional[int] = ..., char_end: _Optional[int] = ..., text: _Optional[str] = ..., count: _Optional[int] = ..., documents: _Optional[int] = ..., sources: _Optional[_Iterable[_Union[TraceResponse.Source, _Mapping]]] = ...) -> None: ...
    class Result(_message.Message):
        __slots__ = ("spans",)
        SPANS_FIELD_NUMBER: _ClassVar[int]
        spans: _containers.RepeatedCompositeFieldContainer[TraceResponse.Span]
        def __init__(self, spans: _Optional[_Iterable[_Union[TraceResponse.Span, _Mapping]]] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    results: _containers.RepeatedCompositeFieldContainer[TraceResponse.Result]
    def __init__(self, fingerprint: _Optional[str] = ..., results: _Optional[_Iterable[_Union[TraceResponse.Result, _Mapping]]] = ...) -> None: ...

class GetDocumentRequest(_message.Message):
    __slots__ = ("expect", "document", "start", "stop", "view", "more_documents")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    MORE_DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    document: int
    start: int
    stop: int
    view: View
    more_documents: PackedIntegers
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., document: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., view: _Optional[_Union[View, str]] = ..., more_documents: _Optional[_Union[PackedIntegers, _Mapping]] = ...) -> None: ...

class GetDocumentResponse(_message.Message):
    __slots__ = ("fingerprint", "length", "source", "row", "id", "metadata", "text", "tokens", "packed", "more")
    class Label(_message.Message):
        __slots__ = ("length", "source", "row", "id")
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        SOURCE_FIELD_NUMBER: _ClassVar[int]
        ROW_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        length: int
        source: str
        row: int
        id: str
        def __init__(self, length: _Optional[int] = ..., source: _Optional[str] = ..., row: _Optional[int] = ..., id: _Optional[str] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    length: int
    source: str
    row: int
    id: str
    metadata: str
    text: str
    tokens: _containers.RepeatedScalarFieldContainer[int]
    packed: PackedIntegers
    more: _containers.RepeatedCompositeFieldContainer[GetDocumentResponse.Label]
    def __init__(self, fingerprint: _Optional[str] = ..., length: _Optional[int] = ..., source: _Optional[str] = ..., row: _Optional[int] = ..., id: _Optional[str] = ..., metadata: _Optional[str] = ..., text: _Optional[str] = ..., tokens: _Optional[_Iterable[int]] = ..., packed: _Optional[_Union[PackedIntegers, _Mapping]] = ..., more: _Optional[_Iterable[_Union[GetDocumentResponse.Label, _Mapping]]] = ...) -> None: ...

class ReadRequest(_message.Message):
    __slots__ = ("expect", "documents", "starts", "stops")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    STOPS_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    documents: PackedIntegers
    starts: PackedIntegers
    stops: PackedIntegers
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., documents: _Optional[_Union[PackedIntegers, _Mapping]] = ..., starts: _Optional[_Union[PackedIntegers, _Mapping]] = ..., stops: _Optional[_Union[PackedIntegers, _Mapping]] = ...) -> None: ...

class ReadResponse(_message.Message):
    __slots__ = ("fingerprint", "slices")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    slices: PackedQueries
    def __init__(self, fingerprint: _Optional[str] = ..., slices: _Optional[_Union[PackedQueries, _Mapping]] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("expect", "id", "tokens", "text", "packed", "min_length", "sources")
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    expect: Expectation
    id: str
    tokens: _containers.RepeatedScalarFieldContainer[int]
    text: str
    packed: PackedIntegers
    min_length: int
    sources: int
    def __init__(self, expect: _Optional[_Union[Expectation, _Mapping]] = ..., id: _Optional[str] = ..., tokens: _Optional[_Iterable[int]] = ..., text: _Optional[str] = ..., packed: _Optional[_Union[PackedIntegers, _Mapping]] = ..., min_length: _Optional[int] = ..., sources: _Optional[int] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("fingerprint", "id", "error", "tokens", "memorized_tokens", "spans")
    class Span(_message.Message):
        __slots__ = ("start", "length", "char_start", "char_end", "count", "sources")
        START_FIELD_NUMBER: _ClassVar[int]
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        CHAR_START_FIELD_NUMBER: _ClassVar[int]
        CHAR_END_FIELD_NUMBER: _ClassVar[int]
        COUNT_FIELD_NUMBER: _ClassVar[int]
        SOURCES_FIELD_NUMBER: _ClassVar[int]
        start: int
        length: int
        char_start: int
        char_end: int
        count: int
        sources: _containers.RepeatedCompositeFieldContainer[Occurrence]
        def __init__(self, start: _Optional[int] = ..., length: _Optional[int] = ..., char_start: _Optional[int] = ..., char_end: _Optional[int] = ..., count: _Optional[int] = ..., sources: _Optional[_Iterable[_Union[Occurrence, _Mapping]]] = ...) -> None: ...
    class Error(_message.Message):
        __slots__ = ("code", "message")
        CODE_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        code: int
        message: str
        def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    MEMORIZED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    id: str
    error: VerifyResponse.Error
    tokens: int
    memorized_tokens: int
    spans: _containers.RepeatedCompositeFieldContainer[VerifyResponse.Span]
    def __init__(self, fingerprint: _Optional[str] = ..., id: _Optional[str] = ..., error: _Optional[_Union[VerifyResponse.Error, _Mapping]] = ..., tokens: _Optional[int] = ..., memorized_tokens: _Optional[int] = ..., spans: _Optional[_Iterable[_Union[VerifyResponse.Span, _Mapping]]] = ...) -> None: ...
