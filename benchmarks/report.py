"""The targets, and how the measured figures stand against them."""

import json
from dataclasses import asdict, dataclass

WORKLOADS = ("village", "street", "room")
AWKWARD = ("line", "plane", "duplicates", "outlier", "core")


@dataclass
class Figures:
    """Each by the name "workload/work/who"."""

    milliseconds: dict[str, float]
    megabytes: dict[str, float]
    gigaflop: dict[str, float]


@dataclass
class Row:
    work: str
    ratio: str
    target: float
    at_most: bool
    values: dict[str, float]

    def misses(self, case: str) -> bool:
        return self.values[case] > self.target if self.at_most else self.values[case] < self.target


def target_rows(figures: Figures) -> list[Row]:
    times, sizes = figures.milliseconds, figures.megabytes
    titles = {
        "subsample": "Grid subsampling",
        "search": "Radius search",
        "conv32": "Convolution, 32 channels",
        "conv128": "Convolution, 128 channels",
        "narrow": "Narrow network",
        "wide": "Wide network",
    }
    peers = {
        "open3d": "Open3D",
        "nanoflann": "nanoflann",
        "dense": "dense PyTorch",
        "floor": "the SGEMM floor",
    }

    def ratios(of: dict[str, float], work: str, above: str, below: str) -> dict[str, float]:
        return {w: round(of[f"{w}/{work}/{above}"] / of[f"{w}/{work}/{below}"], 2) for w in WORKLOADS}

    def faster(work: str, peer: str, target: float) -> Row:
        return Row(
            titles[work], f"speed-up over {peers[peer]}", target, False, ratios(times, work, peer, "ours")
        )

    def within_floor(work: str, target: float) -> Row:
        return Row(
            titles[work], "time over the SGEMM floor", target, True, ratios(times, work, "ours", "floor")
        )

    def awkward(work: str) -> Row:
        values = {k: round(times[f"awkward/{work}/{k}"] / times[f"awkward/{work}/usual"], 2) for k in AWKWARD}
        return Row(titles[work], "time over the usual cloud's", 3, True, values)

    job = round(times["large/segment/ours"] / times["large/segment/laspy"], 2)
    return [
        faster("subsample", "open3d", 6),
        faster("search", "nanoflann", 5),
        faster("search", "open3d", 1),
        faster("conv32", "dense", 20),
        within_floor("conv128", 1),
        faster("narrow", "dense", 20),
        within_floor("narrow", 6),
        faster("wide", "dense", 7),
        within_floor("wide", 1.2),
        *(
            Row(
                titles[w],
                "dense PyTorch's peak memory over ours",
                10,
                False,
                ratios(sizes, w, "dense", "ours"),
            )
            for w in ("narrow", "wide")
        ),
        *(
            Row(titles[w], "speed-up over one thread", 1.8, False, ratios(times, w, "one_thread", "ours"))
            for w in titles
        ),
        *(
            Row(titles[w], "time for ten times the points", 11, True, ratios(times, w, "tenfold", "ours"))
            for w in ("subsample", "search", "narrow")
        ),
        Row("segment, LAZ to LAZ", "time over laspy's to read and write", 4, True, {"large tile": job}),
        *(awkward(work) for work in ("subsample", "search", "narrow")),
    ]


def as_json(machine: str, versions: dict[str, str], figures: Figures) -> str:
    rows = [
        asdict(row) | {"missed": [c for c in row.values if row.misses(c)]} for row in target_rows(figures)
    ]
    return (
        json.dumps({"machine": machine, "peers": versions, "targets": rows, **asdict(figures)}, indent=1)
        + "\n"
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    """Aligned for a terminal, and valid Markdown."""
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def as_text(machine: str, figures: Figures) -> str:
    by_cases: dict[tuple[str, ...], list[list[str]]] = {}
    for row in target_rows(figures):
        cells = [f"{value:.2f}" + " (missed)" * row.misses(case) for case, value in row.values.items()]
        target = f"{'at most' if row.at_most else 'at least'} {row.target:g}"
        by_cases.setdefault(tuple(row.values), []).append([row.work, row.ratio, target, *cells])
    tables = [table(["Work", "Ratio", "Target", *cases], rows) for cases, rows in by_cases.items()]

    def cell(of: dict[str, float], name: str) -> str:
        gigaflop = figures.gigaflop.get(name)
        return f"{of[name]:.2f}" + (f" ({1000 * gigaflop / of[name]:.0f} GFLOP/s)" if gigaflop else "")

    for unit, of in (("ms", figures.milliseconds), ("MB", figures.megabytes)):
        names = sorted(name.removeprefix("village/") for name in of if name.startswith("village/"))
        tables.append(
            table([unit, *WORKLOADS], [[n, *(cell(of, f"{w}/{n}") for w in WORKLOADS)] for n in names])
        )
    return "\n\n".join([machine, *tables])
