"""How the measured figures stand against the targets."""

import json
import math
from dataclasses import asdict, dataclass, field, replace

from peers import WORKLOADS

AWKWARD = ("line", "plane", "duplicates", "outlier", "core")


@dataclass
class Row:
    work: str
    ratio: str
    target: float | None
    at_most: bool
    values: dict[str, float]  # NaN where a figure was not measured

    def misses(self, case: str) -> bool:
        if self.target is None:
            return False
        return self.values[case] > self.target if self.at_most else self.values[case] < self.target

    def measured(self) -> "Row":
        return replace(self, values={case: v for case, v in self.values.items() if not math.isnan(v)})


def quotient(figures: dict[str, float], above: str, below: str) -> float:
    return round(figures.get(above, math.nan) / figures.get(below, math.nan), 2)


@dataclass
class Figures:
    """Each by the name "workload/work/who"."""

    milliseconds: dict[str, float] = field(default_factory=dict)
    megabytes: dict[str, float] = field(default_factory=dict)
    gigaflop: dict[str, float] = field(default_factory=dict)
    over_baseline: dict[str, float] = field(default_factory=dict)
    serial_percent: dict[str, float] = field(default_factory=dict)
    device: str = ""

    def time_ratio(self, above: str, below: str) -> float:
        return quotient(self.milliseconds, above, below)

    def of(self, work: str, title: str) -> "Rows":
        return Rows(self, work, title)


@dataclass
class Rows:
    """The usual rows about one work."""

    figures: Figures
    work: str
    title: str
    ours: str = "ours"

    def in_fast_precision(self) -> "Rows":
        return replace(self, title=f"{self.title}, --precision fast", ours="fast")

    def faster(self, who: str, peer: str, target: float | None) -> Row:
        values = self._ratios(self.figures.milliseconds, who, self.ours)
        return Row(self.title, f"speed-up over {peer}", target, False, values)

    def within_floor(self, target: float) -> Row:
        values = self._ratios(self.figures.milliseconds, "ours", "floor")
        return Row(self.title, "time over the SGEMM floor", target, True, values)

    def smaller(self, target: float) -> Row:
        values = self._ratios(self.figures.megabytes, "dense", "ours")
        return Row(self.title, "dense PyTorch's peak memory over ours", target, False, values)

    def threads(self, target: float | None) -> Row:
        return Row(self.title, "speed-up over one thread", target, False, self._paired("one_thread"))

    def ten_times(self, target: float) -> list[Row]:
        return [
            Row(self.title, "time for ten times the points", target, True, self._paired("tenfold")),
            Row(self.title, "time for ten clouds in turn", None, True, self._paired("ten_clouds")),
        ]

    def awkward(self, target: float) -> Row:
        prefix = f"awkward/{self.work}/"
        values = {kind: self.figures.time_ratio(prefix + kind, prefix + "usual") for kind in AWKWARD}
        return Row(self.title, "time over the usual cloud's", target, True, values)

    def _ratios(self, of: dict[str, float], above: str, below: str) -> dict[str, float]:
        return {w: quotient(of, f"{w}/{self.work}/{above}", f"{w}/{self.work}/{below}") for w in WORKLOADS}

    def _paired(self, who: str) -> dict[str, float]:
        return {w: self.figures.over_baseline.get(f"{w}/{self.work}/{who}", math.nan) for w in WORKLOADS}


def in_order(rows: list[Row]) -> list[Row]:
    """The comparisons with peers first, then each kind of scaling."""
    later = ("peak memory", "one thread", "time for ten")
    return sorted(rows, key=lambda row: [kind in row.ratio for kind in reversed(later)])


def as_json(machine: str, versions: dict[str, str], rows: list[Row], figures: Figures) -> str:
    targets = [asdict(row) | {"missed": [c for c in row.values if row.misses(c)]} for row in rows]
    content = {"machine": machine, "peers": versions, "targets": targets, **asdict(figures)}
    return json.dumps(content, indent=1) + "\n"


def table(header: list[str], rows: list[list[str]]) -> str:
    """Aligned for a terminal, and valid Markdown."""
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def as_text(machine: str, rows: list[Row], figures: Figures) -> str:
    by_cases: dict[tuple[str, ...], list[list[str]]] = {}
    for row in rows:
        cells = [f"{value:.2f}" + " (missed)" * row.misses(case) for case, value in row.values.items()]
        target = "" if row.target is None else f"{'at most' if row.at_most else 'at least'} {row.target:g}"
        by_cases.setdefault(tuple(row.values), []).append([row.work, row.ratio, target, *cells])
    tables = [table(["Work", "Ratio", "Target", *cases], lines) for cases, lines in by_cases.items()]

    def cell(of: dict[str, float], name: str) -> str:
        if name not in of:
            return ""
        gigaflop = figures.gigaflop.get(name)
        return f"{of[name]:.2f}" + (f" ({1000 * gigaflop / of[name]:.0f} GFLOP/s)" if gigaflop else "")

    for unit, of in (("ms", figures.milliseconds), ("MB", figures.megabytes)):
        names = sorted({name.split("/", 1)[1] for name in of if name.startswith(WORKLOADS)})
        if names:
            lines = [[n, *(cell(of, f"{w}/{n}") for w in WORKLOADS)] for n in names]
            tables.append(table([unit, *WORKLOADS], lines))
    times = figures.milliseconds
    if others := [[name, f"{times[name]:.3f}"] for name in sorted(times) if not name.startswith(WORKLOADS)]:
        tables.append(table(["Other work", "ms"], others))
    return "\n\n".join([machine, *tables])
