"""What Prometheus is told. Labels are method names and status codes, never what a client sent."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Counter(
            "memindex_calls", "Calls that have ended.", ("method", "code"), registry=registry
        )
        self.seconds = Histogram(
            "memindex_call_seconds",
            "Time to answer a call that is not a stream.",
            ("method",),
            buckets=_SECONDS,
            registry=registry,
        )
        self.refused = Counter(
            "memindex_unauthenticated", "Calls refused for their token.", registry=registry
        )
        self.generations = Counter(
            "memindex_generations", "Generations answered on streams.", ("code",), registry=registry
        )
        self.tokens = Counter("memindex_query_tokens", "Query tokens searched.", registry=registry)
        self.batch_requests = Histogram(
            "memindex_batch_requests",
            "Requests that one search answered.",
            buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256),
            registry=registry,
        )
        self.searches = Gauge("memindex_searches", "Searches running now.", registry=registry)
        self.open_calls = Gauge("memindex_open_calls", "Calls and streams open.", registry=registry)
        self.queued_bytes = Gauge(
            "memindex_queued_bytes", "Requests and responses held.", registry=registry
        )
        self.reloads = Counter(
            "memindex_reloads", "Attempts to open a new commit.", ("outcome",), registry=registry
        )
        self.index = Info("memindex_index", "The index being served.", registry=registry)
