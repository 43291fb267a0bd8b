"""The methods of the service, as the event loop sees them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from memindex.errors import Error
from memindex.service import index_pb2 as pb
from memindex.service.errors import TOO_LARGE, AnswerTooLargeError, status_of
from memindex.service.limits import Limits
from memindex.service.server.admission import Admission
from memindex.service.server.decoding import parse
from memindex.service.server.metrics import Metrics
from memindex.service.server.operations import OPERATIONS
from memindex.service.server.scheduler import Scheduler
from memindex.service.server.search import Operation
from memindex.service.server.snapshots import Snapshots
from memindex.service.server.stream import Stream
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
        unary = {op.name: partial(self._query, op) for op in OPERATIONS} | {"GetInfo": self._info}
        methods: dict[str, Any] = {
            name: grpc.stream_unary_rpc_method_handler(self._call(name, body))
            for name, body in unary.items()
        }
        verify = self._call(VERIFY.name, self._verify)
        methods[VERIFY.name] = grpc.stream_stream_rpc_method_handler(verify)
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    def stop_streams(self) -> None:
        for stream in self._streams:
            stream.stop()

    def _call(self, name: str, body: Callable[[Any], Awaitable[bytes | None]]) -> Any:
        """Adds what all methods share: the count of calls, statuses and metrics."""
        admission, calls = self.admission, self._metrics.calls
        succeeded = calls.labels(name, "OK")
        seconds = None if name == VERIFY.name else self._metrics.seconds.labels(name)

        async def handle(_: object, context: Any) -> bytes | None:
            started = time.perf_counter()
            admission.calls += 1
            try:
                admission.check_calls()
                response = await body(context)
            except asyncio.CancelledError:  # by the client, or by its deadline
                calls.labels(name, "CANCELLED").inc()
                raise
            except Error as error:
                calls.labels(name, status_of(error).name).inc()
                context.set_code(status_of(error))
                details = str(error)[:_LONGEST_DETAILS].encode(errors="backslashreplace")
                context.set_details(details.decode())
                if isinstance(error, AnswerTooLargeError):
                    context.set_trailing_metadata((TOO_LARGE,))
                error.__traceback__ = None  # a cycle through it would keep the request alive
                return None if seconds is None else b""
            finally:
                admission.calls -= 1
            succeeded.inc()
            if seconds is not None:
                seconds.observe(time.perf_counter() - started)
            return response

        return handle

    async def _query(self, operation: Operation, context: Any) -> bytes:
        admission = self.admission
        data = await admission.receive(context)
        pending, size = self._scheduler.submit(operation, data), len(data)
        del data  # or a cancelled call's traceback would keep it until the next collection
        admission.bytes += size
        try:
            answer = await pending
        finally:
            admission.bytes -= size
        if isinstance(answer, Error):
            raise answer
        # A client that reads slowly leaves its response here until the call ends.
        admission.check_room(len(answer))
        admission.bytes += len(answer)
        context.add_done_callback(partial(self._sent, len(answer)))
        return answer

    def _sent(self, size: int, _: object) -> None:
        self.admission.bytes -= size

    async def _info(self, context: Any) -> bytes:
        parse(pb.GetInfoRequest, await self.admission.receive(context))
        # Whoever connects after a commit must see it, or would be told at once that it changed.
        await asyncio.shield(self._snapshots.refresh())
        snapshot = self._snapshots.current
        return write_info(snapshot.info, snapshot.subset, self._limits).SerializeToString()

    async def _verify(self, context: Any) -> None:
        stream = Stream(context, self._scheduler, self.admission, self._metrics)
        self._streams.add(stream)
        try:
            await stream.serve()
        finally:
            self._streams.remove(stream)
