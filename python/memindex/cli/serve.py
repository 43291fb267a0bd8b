"""`serve` and `token`."""

import logging
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from memindex.base.access_tokens import PublishedToken
from memindex.base.addresses import Address
from memindex.base.arguments import parse_share
from memindex.cli.common import IndexOption, JsonOption, show, show_json, tell
from memindex.cli.options import Argument, Option
from memindex.errors import ArgumentError, Error
from memindex.index.opening import local_folder, open_folder

_DEFAULT_ADDRESS = "127.0.0.1:50051"
_ACCESS = "Access"
_CLUSTER = "Several machines"


def _option(text: str, metavar: str, panel: str | None = None) -> object:
    return Option(help=text, metavar=metavar, group=panel, show_default=False)


def serve(
    index: IndexOption = None,
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="Where to listen. Port 0 picks one.")
    ] = _DEFAULT_ADDRESS,
    metrics: Annotated[str | None, _option("Serve Prometheus metrics here.", "HOST:PORT")] = None,
    threads: Annotated[
        int | None,
        Option(min=1, help="Cores for one search. By default all.", show_default=False),
    ] = None,
    token_file: Annotated[
        Path | None,
        _option(
            "The token that calls need. By default $MEMINDEX_TOKEN, else a new one.",
            "FILE",
            _ACCESS,
        ),
    ] = None,
    tls_cert: Annotated[
        Path | None, _option("The server's certificate chain, as PEM.", "FILE", _ACCESS)
    ] = None,
    tls_key: Annotated[Path | None, _option("Its private key.", "FILE", _ACCESS)] = None,
    tls_client_ca: Annotated[
        Path | None, _option("Require client certificates that this signed.", "FILE", _ACCESS)
    ] = None,
    no_auth: Annotated[
        bool,
        Option("--no-auth", help="Allow anyone in without a token.", group=_ACCESS),
    ] = False,
    no_tls: Annotated[
        bool,
        Option("--no-tls", help="Allow other machines in without TLS.", group=_ACCESS),
    ] = False,
    shards: Annotated[
        str | None, _option("Search only group I of N, counted from 0.", "I/N", _CLUSTER)
    ] = None,
    ray: Annotated[
        str | None, _option("Spread the shards over this Ray cluster.", "ADDRESS", _CLUSTER)
    ] = None,
    backends: Annotated[
        int | None,
        Option(
            min=1,
            help="Groups of shards for --ray. By default one a node.",
            group=_CLUSTER,
            show_default=False,
        ),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Serve the index over gRPC, and follow its commits, until SIGTERM or Ctrl-C."""
    # gRPC's own log repeats, in its terms, the errors that are reported here.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from memindex.service.credentials import find_token
    from memindex.service.server.access import Access, Tls
    from memindex.service.server.running import ServerSettings, serve_until_signalled
    from memindex.service.server.snapshots import open_local

    if shards and ray:
        raise ArgumentError("--ray serves every shard, so it does not go with --shards")
    if backends and not ray:
        raise ArgumentError("--backends needs --ray")
    tls = None
    if tls_cert and tls_key:
        tls = Tls.read(tls_cert, tls_key, tls_client_ca)
    elif tls_cert or tls_key or tls_client_ca:
        raise ArgumentError("TLS needs both --tls-cert and --tls-key")
    folder = local_folder(index).absolute()
    settings = ServerSettings(
        listen=Address.parse(listen),
        access=Access(find_token(file=token_file), tls, waive_token=no_auth, waive_tls=no_tls),
        watch=folder,
        metrics=Address.parse(metrics) if metrics else None,
        threads=threads,
    )
    settings.access.check(settings.listen)

    log = logging.getLogger("memindex.service")
    log.addHandler(_Teller())
    log.setLevel(logging.INFO)
    with ExitStack() as stack:
        if ray:
            from memindex.base.ray_cluster import joined_ray
            from memindex.service.cluster.placement import Cluster

            open_folder(folder).close()  # a missing index is quicker to find than a cluster
            open_ = Cluster(stack.enter_context(joined_ray(ray)), folder, backends, threads).open
        else:
            share = parse_share(shards, "--shards") if shards else None
            open_ = partial(open_local, folder, threads, share)
        serve_until_signalled(open_, settings, partial(_announce, json))


def token(
    address: Annotated[
        str, Argument(metavar="HOST:PORT", help="Where the server listens.")
    ] = _DEFAULT_ADDRESS,
) -> None:
    """Print the token that your running server made, for clients that cannot find it."""
    if not (found := PublishedToken.find(Address.parse(address.rpartition("://")[2]))):
        raise Error(f"no server of yours that made its own token listens on {address}")
    print(found.token)


def _announce(json: bool, address: Address, metrics: Address | None) -> None:
    if json:
        show_json({"listening": str(address), "metrics": metrics and str(metrics)})
    else:
        show(f"listening on {address}")
        if metrics:
            tell(f"metrics at http://{metrics}/metrics")
    print(end="", flush=True)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())
