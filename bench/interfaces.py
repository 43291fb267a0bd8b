"""Every query through Python and gRPC, with each kind of input, and every command's whole time."""

import json
import shutil
from functools import partial
from typing import Any

import memindex
from bench import data
from bench.queries import Queries
from bench.service import serving
from bench.support import memory
from bench.support.cache import scratch
from bench.support.engines import check_agreement, plain
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, each, run, seconds, timed, warm_seconds
from bench.support.workloads import workload


def report_transports(
    report: Report, local: memindex.Index, remote: memindex.Index, work: dict[str, Queries]
) -> None:
    for method, queries in work.items():
        batch = "scan" if method == "scan" else f"{method}_batch"
        lists = queries[:300].tolist()
        many = queries.tolist() if method == "search" else queries
        singles = [[query] for query in lists] if method == "scan" else lists
        calls, rates, answers = [], [], []
        for index in (local, remote):
            calls.append(warm_seconds(each(getattr(index, method), singles))[0] / len(lists) * 1e6)
            elapsed, results = timed(partial(getattr(index, batch), many))
            elapsed = min(elapsed, timed(partial(getattr(index, batch), many))[0])
            rates.append(len(queries) / elapsed / 1e3)
            answers.append(plain(results))
        check_agreement(f"{method} over gRPC", *answers)
        compare = partial(report.figure, against="in process")
        name = f"`{method}` over gRPC"
        compare(f"{name}, one call", calls[1], "µs", baseline=calls[0], lower_is_better=True)
        compare(f"{name}, {len(queries):,} at once", rates[1], "k queries/s", baseline=rates[0])


def report_inputs(report: Report, index: memindex.Index, queries: Queries) -> None:
    tokenizer = index.require_tokenizer()
    texts = [tokenizer.decode(query) for query in queries]
    forms: dict[str, Any] = {
        "a 2-D array": queries,
        "a 2-D array of int64": queries.astype("int64"),
        "a list of arrays": list(queries),
        "lists": queries.tolist(),
        "text": texts,
    }
    for name, form in forms.items():
        elapsed, _ = warm_seconds(partial(index.scan, form))
        report.figure(f"`scan` of {name}", queries.size / 1e6 / elapsed, "M tokens/s")
    for name, form in (("an array", queries), ("a list", forms["lists"]), ("text", texts)):
        elapsed, results = warm_seconds(each(index.longest_match, list(form[:500])))
        report.figure(f"one `longest_match` of {name}", elapsed / len(results) * 1e6, "µs")


def report_commands(
    report: Report, corpus: str, address: str, phrase: list[int], text: str
) -> None:
    folder, ids = data.index_folder(corpus), ",".join(map(str, phrase))
    commands: dict[str, list[object]] = {
        **{name: [name, "--index", folder] for name in ("info", "account")},
        "count --tokens": ["count", "--tokens", ids, "--index", folder],
        **{
            f"{name} TEXT": [name, "--index", folder, "--", text]
            for name in ("count", "match", "locate", "search", "trace")
        },
        "show": ["show", 0, "--length", 1000, "--index", folder],
        "match TEXT, over gRPC": ["match", "--index", address, "--", text],
    }
    for name, arguments in commands.items():
        elapsed = seconds(partial(run, [*MEMINDEX, *arguments]), repeats=3)
        report.figure(
            f"`memindex {name}`".replace(", over gRPC`", "`, over gRPC"), elapsed * 1e3, "ms"
        )


def report_files(report: Report, corpus: str, answers: list[str]) -> None:
    with scratch() as folder:
        lines, rows = folder / "queries.txt", folder / "answers.jsonl"
        lines.write_text("".join(" ".join(text.split())[:200] + "\n" for text in answers))
        rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in answers))
        commands: dict[str, list[object]] = {
            f"`memindex match --queries`, {len(answers):,} lines": ["match", "--queries", lines],
            f"`memindex check`, {len(answers):,} answers": ["check", rows],
        }
        for name, arguments in commands.items():
            command = [*MEMINDEX, *arguments, "--index", data.index_folder(corpus)]
            report.figure(name, seconds(partial(run, command, cwd=folder), repeats=3), "s")


def report_upkeep(report: Report, corpus: str, passage: str) -> None:
    more = data.heldout_file(corpus)
    with scratch() as folder:
        copy = shutil.copytree(data.index_folder(corpus, 16), folder / "index")
        steps: dict[str, list[object]] = {
            "`memindex verify`": ["verify"],
            f"`memindex add`, {more.tokens / 1e6:.2g} M tokens": ["add", *more.build_arguments()],
            "`memindex remove --containing`": ["remove", "--yes", f"--containing={passage}"],
            "`memindex compact`, from 16 shards": ["compact"],
        }
        for name, arguments in steps.items():
            report.figure(name, run([*MEMINDEX, *arguments, "--index", copy]).seconds, "s")


def _is_wordy(text: str) -> bool:
    return text.isascii() and text.isprintable() and sum(map(str.isalpha, text)) > 50


def main() -> None:
    args = options(__doc__).parse_args()
    corpus, size = args.corpus, 200 if args.quick else 20_000
    folder = data.index_folder(corpus)
    generated = workload("generated", corpus, size, args.seed)
    phrases = workload("copied", corpus, 100 * size, args.seed, 16)
    few = phrases[: size // 2]
    work = {
        "scan": generated,
        "longest_match": generated[: size // 10],
        "match_lengths": generated[: size // 10],
        "infinigram": generated[: size // 40],
        "trace": generated[: size // 200],
        "count": phrases,
        "count_documents": few[: size // 200],
        "search": few[: size // 200].reshape(-1, 2, 8),
        "locate": few,
        "next_tokens": few,
    }
    memory.load(folder)

    def section(name: str, title: str, setup: str) -> Report:
        setup = f"{data.describe(corpus)}; {setup}"
        return Report(f"interfaces-{name}-{corpus}", f"{title}: {corpus}", setup)

    with (
        memindex.open(folder, threads=1) as local,
        serving(folder) as server,
        memindex.open(server.url) as remote,
    ):
        setup = (
            "warm, one search thread on both sides. Matching, `infinigram` and `trace` take "
            "generated queries, and the rest 16-token phrases of the corpus, which `search` "
            "takes as two terms."
        )
        with section("grpc", "Python and gRPC", setup) as report:
            report_transports(report, local, remote, work)
        with section("inputs", "Kinds of query", "warm, one thread.") as report:
            report_inputs(report, local, generated[: size // 4])
        with section("commands", "Commands", "from start to exit.") as report:
            decode = local.require_tokenizer().decode
            phrase = next(ids for ids in phrases if _is_wordy(decode(ids)))
            report_commands(report, corpus, server.url, phrase.tolist(), decode(phrase))
            report_files(report, corpus, [decode(query) for query in generated[: size // 20]])
            report_upkeep(report, corpus, decode(phrase))


if __name__ == "__main__":
    main()
