"""One shard of over 2^32 units: build it, verify it, and trace passages from its far end.

It needs 12 GB of memory, and 72 GB of disk or 52 with --wide-ids. All is deleted afterwards.
"""

import shutil

import numpy as np

import memindex
from bench import data
from bench.scale import write_relabelled
from bench.support.cache import scratch
from bench.support.engines import DisagreementError
from bench.support.report import Report, options
from bench.support.timing import timed
from memindex._core import FIRST_WIDE_ID
from testkit.footprint import watched

_UNITS = 2**32 + 2**25
_PASSAGE = 100


def main() -> None:
    parser = options(__doc__, "full")
    parser.add_argument("--wide-ids", action="store_true", help="half the tokens, of two units")
    args = parser.parse_args()
    source = data.token_file("tiny" if args.quick else args.corpus)
    first_id, width, disk = (FIRST_WIDE_ID, 2, 12) if args.wide_ids else (0, 1, 16.5)
    units, eos = 2**24 if args.quick else _UNITS, first_id + source.eos
    with scratch() as folder:
        if shutil.disk_usage(folder).free < units * disk:
            raise SystemExit(f"this needs {units * disk / 1e9:.0f} GB free in {folder.parent}")
        path, index = folder / "tokens.bin", folder / "index"
        tokens = write_relabelled(path, source, units // width, args.seed, first_id)
        reading = [path, "--dtype", f"u{16 * width}", "--eos", eos, "--threads", 8]
        built = watched(["build", *reading, "--memory", "12G", "--index", index], 0.1)
        seconds, found = timed(lambda: memindex.verify(index))
        if not found or found.shards != 1:
            raise DisagreementError(f"it is not one sound shard: {found}")
        stored = np.memmap(path, f"u{2 * width}", "r")
        end = np.array(stored[-units // 1024 :])
        with memindex.open(index) as opened:
            edges = np.flatnonzero(end == eos)
            traced, last = 0, opened.info.documents - 1
            for number, start, stop in zip(
                range(last, 0, -1), edges[-2::-1], edges[::-1], strict=False
            ):
                passage = end[start + 1 : stop][-_PASSAGE:]
                place = number, int(stop - start - 1 - len(passage))
                if len(passage) == _PASSAGE:
                    traced += 1
                    places = opened.locate(passage, limit=opened.count(passage))
                    if place not in {(one.document, one.offset) for one in places}:
                        raise DisagreementError(f"the end of document {number} was not traced")
                    if len(opened.scan([passage])) != 1:
                        raise DisagreementError(f"the router lacks the end of document {number}")
    setup = f"{tokens:,} tokens in {width * tokens:,} units. {traced:,} passages were traced."
    with Report("large-shard", "A shard of over 2^32 units", setup) as report:
        report.figure("build, whole command", tokens / 1e6 / built.seconds, "M tokens/s")
        report.figure("peak memory", built.peak_bytes / (width * tokens), "B a unit")
        report.figure("`verify`", tokens / 1e6 / seconds, "M tokens/s")


if __name__ == "__main__":
    main()
