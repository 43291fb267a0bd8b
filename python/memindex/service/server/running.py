"""A server from start to stop."""

import asyncio
import logging
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
import uvloop
from google.protobuf import descriptor_pool
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from memindex.base.access_tokens import new_token, published
from memindex.base.addresses import Address
from memindex.base.machine import available_cpus
from memindex.errors import Error
from memindex.service.limits import Limits
from memindex.service.server.access import Access, TokenCheck
from memindex.service.server.handlers import Handlers
from memindex.service.server.metrics import Metrics
from memindex.service.server.scheduler import Scheduler
from memindex.service.server.snapshots import Snapshot, Snapshots
from memindex.service.wire import SERVICE

log = logging.getLogger("memindex.service")

_POLL_SECONDS = 0.25
_FLUSH_SECONDS = 1
_Status = health_pb2.HealthCheckResponse


@dataclass(frozen=True)
class ServerSettings:
    listen: Address
    access: Access = field(default_factory=Access)
    limits: Limits = field(default_factory=Limits)
    watch: Path | None = None
    """The folder whose commits to follow."""
    metrics: Address | None = None
    threads: int | None = None
    grace: float = 25
    """Seconds that calls get to finish when the server stops."""


Ready = Callable[[Address, Address | None], None]
"""Told where the service and the metrics listen."""


def serve_until_signalled(
    open_: Callable[[], Snapshot], settings: ServerSettings, ready: Ready
) -> None:
    async def main() -> None:
        stop = asyncio.Event()

        def on_ready(address: Address, metrics: Address | None) -> None:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            ready(address, metrics)

        await serve(open_, settings, on_ready, stop)

    uvloop.run(main())


async def serve(
    open_: Callable[[], Snapshot], settings: ServerSettings, ready: Ready, stop: asyncio.Event
) -> None:
    """Serve the snapshots that `open_` gives, until `stop` is set."""
    settings.access.check(settings.listen)
    metrics, threads = Metrics(), settings.threads or available_cpus()
    async with AsyncExitStack() as stack:
        snapshots = Snapshots(open_, settings.watch, metrics)
        stack.callback(snapshots.close)
        scheduler = Scheduler(snapshots, settings.limits, metrics, threads)
        stack.push_async_callback(asyncio.to_thread, scheduler.close)
        handlers = Handlers(snapshots, scheduler, settings.limits, metrics)
        metrics_address = settings.metrics and _export(metrics, settings.metrics, stack)

        own_token = new_token() if settings.access.needs_own_token else None
        server = _grpc_server(own_token or settings.access.token, settings.limits, metrics)
        server.add_generic_rpc_handlers([handlers.table()])
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        services = (SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, server, _Symbols())  # type: ignore[arg-type]
        addresses = _bind(server, settings)
        await checks.set(SERVICE, _Status.SERVING)
        stack.push_async_callback(_drain, server, handlers, settings.grace)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        if own_token:
            stack.enter_context(published(own_token, addresses))
        await server.start()
        ready(settings.listen._replace(port=addresses[0].port), metrics_address)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat(stop, snapshots.refresh))
            tasks.create_task(_repeat(stop, lambda: _report_health(checks, snapshots)))
        log.info("stopping")


async def _repeat(stop: asyncio.Event, step: Callable[[], Awaitable[None]]) -> None:
    while not stop.is_set():
        await step()
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _POLL_SECONDS)


async def _report_health(checks: health.aio.HealthServicer, snapshots: Snapshots) -> None:
    for name in (health.OVERALL_HEALTH, SERVICE):
        reachable = snapshots.current.reachable() and not snapshots.current.withdrawn
        await checks.set(name, _Status.SERVING if reachable else _Status.NOT_SERVING)


def _grpc_server(token: str | None, limits: Limits, metrics: Metrics) -> grpc.aio.Server:
    return grpc.aio.server(
        interceptors=[TokenCheck(token, metrics.refused.inc)] if token else None,
        options=[
            ("grpc.max_receive_message_length", limits.message_bytes),
            # Otherwise a second server, with another index, could share the port unnoticed.
            ("grpc.so_reuseport", 0),
            # Otherwise gRPC would buffer many megabytes for each stream that is not being read.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 256 << 10),
            # Notice clients that have vanished, and let clients do the same.
            ("grpc.keepalive_time_ms", 60_000),
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", 1000),
        ],
    )


class _Symbols:
    """The descriptors for reflection. protobuf's own pool cannot find a method by its name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(descriptor_pool.Default(), name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:
        try:
            return self.FindMethodByName(symbol).containing_service.file
        except KeyError:
            return descriptor_pool.Default().FindFileContainingSymbol(symbol)


def _bind(server: grpc.aio.Server, settings: ServerSettings) -> list[Address]:
    """Bind every address that the name means here. gRPC would be content with any one of them."""
    listen, tls = settings.listen, settings.access.tls
    bound: list[Address] = []
    try:
        for address in [own for own in listen.resolve() if _is_here(own.host)] or [listen]:
            target = str(address._replace(port=bound[0].port) if bound else address)
            port = (
                server.add_secure_port(target, tls.credentials())
                if tls
                else server.add_insecure_port(target)
            )
            bound.append(address._replace(port=port))
    except (RuntimeError, socket.gaierror):
        raise Error(
            f"cannot listen on {listen}: the port is in use, or the address is not this machine's"
        ) from None
    return bound


def _is_here(host: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.bind((host, 0))
    except OSError:
        return False
    return True


def _export(metrics: Metrics, address: Address, stack: AsyncExitStack) -> Address:
    try:
        exporter, _ = start_http_server(address.port, address.host, metrics.registry)
    except OSError as error:
        raise Error(f"cannot serve metrics on {address}: {error.strerror}") from error
    stack.callback(exporter.server_close)
    stack.callback(exporter.shutdown)
    return address._replace(port=exporter.server_port)


async def _drain(server: grpc.aio.Server, handlers: Handlers, grace: float) -> None:
    """Refuse new calls, and let those in hand finish."""
    stopped = asyncio.create_task(server.stop(grace))
    while not stopped.done() and not handlers.admission.is_idle:
        handlers.stop_streams()
        await asyncio.wait([stopped], timeout=0.02)
    # What remains, such as a watch on the health service, would never end by itself.
    await server.stop(_FLUSH_SECONDS)
    await stopped
