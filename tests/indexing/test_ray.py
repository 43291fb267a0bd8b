import sys
import time
from pathlib import Path

from indexing.helpers import (
    EOS,
    INDEX,
    RAW,
    finished_shards,
    info,
    shards,
    write_jsonl,
    write_tokens,
)
from ray_cluster import ray_cluster

import memindex


def test_a_build_on_two_nodes_survives_the_loss_of_one():
    write_tokens("ids.bin", 12_000_000)
    write_jsonl("bad.jsonl", [{"input_ids": [1]}] * 100 + [{"input_ids": [2, 1.5]}])
    with ray_cluster() as cluster:
        ray = ["--ray", cluster.address]
        command = ["build", "ids.bin", *RAW, "--shard-tokens", 100_000, *ray]
        told = cluster.head.memindex(*command, "--memory", "4G", status=1).stderr
        assert "no node of the Ray cluster offers" in told

        process = cluster.head.popen(sys.executable, "-m", "memindex", *command)
        while not cluster.worker.is_writing(INDEX) or not finished_shards():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        cluster.worker.kill()
        finished = finished_shards()
        told = process.communicate(timeout=180)[1]
        assert process.returncode == 0, told
        assert not memindex.verify().leftovers

        # The memory is too little to sort it whole, and enough to merge it.
        cluster.head.memindex(
            "build", "ids.bin", *RAW, *ray, "--memory", "160M", "--index", "large"
        )

        told = cluster.head.memindex("add", "bad.jsonl", *ray, status=1).stderr
        assert ("bad.jsonl, row 100" in told, "Traceback" in told) == (True, False)
    assert finished < set(shards())
    alone = memindex.build(Path("ids.bin"), "alone", dtype="u16", eos=EOS)
    assert info().fingerprint == alone.info.fingerprint
    assert memindex.verify()
    assert (info("large").shards, info("large").fingerprint) == (1, info().fingerprint)
