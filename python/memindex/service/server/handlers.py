"""The methods of the service, as the event loop sees them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from memindex.errors import Error
from memindex.service import index_pb2 as pb
from memindex.service.errors import TOO_LARGE, AnswerTooLargeError, Failure
from memindex.service.limits import Limits
from memindex.service.server.admission import ANSWER_COPIES, Admission
from memindex.service.server.decoding import parse
from memindex.service.server.documents import GET_DOCUMENT, GET_TOKENIZER, READ
from memindex.service.server.methods import QUERY_METHODS, Method
from memindex.service.server.metrics import Metrics
from memindex.service.server.scheduler import Reply, Scheduler
from memindex.service.server.snapshots import Snapshots
from memindex.service.server.stream import Stream
from memindex.service.server.tracing import TRACE
from memindex.service.server.verifying import VERIFY
from memindex.service.wire import SERVICE, write_info

_LONGEST_DETAILS = 1000  # they travel as a header, and clients refuse long ones


class Handlers:
    def __init__(
        self, snapshots: Snapshots, scheduler: Scheduler, limits: Limits, metrics: Metrics
    ) -> None:
        self._snapshots = snapshots
        self._scheduler = scheduler
        self._limits = limits
        self._metrics = metrics
        self._streams: set[Stream] = set()
        self.admission = Admission(limits, metrics)

    def table(self) -> grpc.GenericRpcHandler:
        # To gRPC every request is a stream of bytes, which is the same on the wire. That lets a
        # call be refused before its message is read, and a malformed message get the right status.
        unary = {
            method.name: partial(self._query, method)
            for method in (*QUERY_METHODS, TRACE, GET_DOCUMENT, GET_TOKENIZER, READ)
        }
        methods: dict[str, Any] = {
            name: grpc.stream_unary_rpc_method_handler(self._call(name, body))
            for name, body in (unary | {"GetInfo": self._info}).items()
        }
        verify = self._call(VERIFY.name, self._verify)
        methods[VERIFY.name] = grpc.stream_stream_rpc_method_handler(verify)
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    def stop_streams(self) -> None:
        for stream in self._streams:
            stream.stop()

    def _call(self, name: str, body: Callable[[Any], Awaitable[Reply | None]]) -> Any:
        """Adds what all methods share: the count of calls, statuses and metrics."""
        calls, is_stream = self._metrics.calls, name == VERIFY.name
        succeeded = calls.labels(name, "OK")
        seconds = None if is_stream else self._metrics.seconds.labels(name)

        async def handle(_: object, context: Any) -> bytes | None:
            started = time.perf_counter()
            try:
                self.admission.enter(context)
                answer = await body(context)
            except asyncio.CancelledError:  # by the client, or by its deadline
                calls.labels(name, "CANCELLED").inc()
                raise
            except Error as error:
                answer = Failure.of(error)
            if isinstance(answer, Failure):
                calls.labels(name, answer.status.name).inc()
                context.set_code(answer.status)
                context.set_details(answer.message[:_LONGEST_DETAILS])
                if answer.kind is AnswerTooLargeError:
                    context.set_trailing_metadata((TOO_LARGE,))
                return None if is_stream else b""
            succeeded.inc()
            if seconds is not None:
                seconds.observe(time.perf_counter() - started)
            return answer

        return handle

    async def _query(self, method: Method, context: Any) -> Reply:
        admission = self.admission
        answer = await self._scheduler.submit(method, await admission.receive(context))
        admission.release(context, admission.held_by(context))
        if isinstance(answer, bytes):
            return admission.hold(context, len(answer) * ANSWER_COPIES) or answer
        return answer

    async def _info(self, context: Any) -> Reply:
        parse(pb.GetInfoRequest, await self.admission.receive(context))
        # Whoever connects after a commit must see it, or would be told at once that it changed.
        await asyncio.shield(self._snapshots.refresh())
        snapshot = self._snapshots.current
        info = write_info(snapshot.info, snapshot.subset, self._limits)
        return snapshot.withdrawn or info.SerializeToString()

    async def _verify(self, context: Any) -> Failure | None:
        stream = Stream(context, self._scheduler, self.admission, self._metrics)
        self._streams.add(stream)
        try:
            return await stream.serve()
        finally:
            self._streams.remove(stream)
