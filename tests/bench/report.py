"""Samples as markdown tables of medians, and as a chart."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypedDict

from measure import Metrics
from peers import PEERS
from peers.tabledock import Tabledock
from workloads import MAIN, WORKLOADS

FLOORS = "floors"


class Sample(TypedDict):
    workload: str
    peer: str
    version: str
    rows: int
    metrics: Metrics  # empty if the trial failed


Results = dict[str, dict[str, list[Metrics]]]  # by workload, then by peer


def collate(samples: list[Sample]) -> Results:
    if len({sample["rows"] for sample in samples}) > 1:
        raise SystemExit("these results were measured at different scales")
    results: Results = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        results[sample["workload"]][sample["peer"]].append(sample["metrics"])
    return results


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cell(trials: list[Metrics], metric: str) -> str:
    """The median, and for a workload's first metric the range too."""
    if not trials:
        return ""
    if not all(trials):
        return "FAILED"
    if metric not in trials[0]:
        return ""
    values = [trial[metric] for trial in trials]
    text = number(median(values))
    if len(values) > 1 and metric == next(iter(trials[0])):
        text += f" ({number(min(values))}–{number(max(values))})"
    return text


@dataclass(frozen=True)
class Lead:
    """Tabledock beside the best served peer, by a workload's first metric."""

    workload: str
    metric: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.metric.endswith("/s") else self.theirs / self.ours


def leads(results: Results) -> list[Lead]:
    found = []
    for workload in (name for name in WORKLOADS if name in results):
        served = {p: t for p, t in results[workload].items() if PEERS[p].served and t and all(t)}
        if (ours := served.pop(Tabledock.name, None)) and served:
            metric = next(iter(ours[0]))
            middle = median(trial[metric] for trial in ours)
            beside = [
                Lead(workload, metric, middle, peer, median(trial[metric] for trial in trials))
                for peer, trials in served.items()
            ]
            found.append(min(beside, key=lambda lead: lead.ratio))
    return found


def report(samples: list[Sample]) -> str:
    results = collate(samples)
    versions = {sample["peer"]: sample["version"] for sample in samples}
    names = [name for name in PEERS if name in versions]
    heads = [name if PEERS[name].served else f"{name} (in-process)" for name in names]
    lines = [f"| workload | runs | {' | '.join(heads)} |", "|---" * (len(names) + 2) + "|"]
    for workload in (name for name in WORKLOADS if name in results):
        by_peer = results[workload]
        runs = min(len(trials) for trials in by_peer.values() if trials)
        metrics = dict.fromkeys(m for trials in by_peer.values() for t in trials for m in t)
        for metric in metrics or ["s"]:
            cells = " | ".join(cell(by_peer[name], metric) for name in names)
            lines.append(f"| {workload}, {metric} | {runs} | {cells} |")
    lines += ["", "| workload | unit | tabledock | best served peer | ratio |", "|---" * 5 + "|"]
    for lead in leads(results):
        lines.append(
            f"| {lead.workload} | {lead.metric} | {number(lead.ours)} "
            f"| {lead.peer} {number(lead.theirs)} | {lead.ratio:.1f}× |"
        )
    lines.append("")
    for name, trials in results[FLOORS].items():
        lines.append(f"- {name}: " + ", ".join(f"{cell(trials, m)} {m}" for m in trials[0]))
    lines += ["", "Versions: " + "; ".join(dict.fromkeys(versions[name] for name in names))]
    return "\n".join(lines)


def chart(samples: list[Sample], path: Path) -> None:
    from matplotlib import pyplot  # slow to import, and seldom needed

    shown = [lead for lead in leads(collate(samples)) if lead.workload in MAIN][::-1]
    names = {"duckdb": "DuckDB", "postgres": "PostgreSQL", "sqlite": "SQLite", "pyarrow": "pyarrow"}
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure, axes = pyplot.subplots(figsize=(8, 4.6), layout="constrained")
    ratios = [lead.ratio for lead in shown]
    axes.barh([lead.workload for lead in shown], ratios, color="#2f6fdb")
    for at, lead in enumerate(shown):
        label = f"{lead.ratio:.1f}× {names[lead.peer.split('-')[0]]}"
        axes.text(max(lead.ratio, 1) + 0.1, at, label, va="center")
    axes.axvline(1, color="#222", linewidth=0.8)
    axes.set_xlim(0, max(ratios) * 1.25)
    axes.set_xlabel("Tabledock's speed, as a multiple of the best served peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
