"""Compares the cost model with the times that plans.py measured. Needs no GPU.

    judge_model.py OUT NAME path/to/examples/estimate --gpu h100

NAME is the compiler that plans.py swept, and `cargo build --example estimate` makes the executable.
"""

import argparse
import json
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

NEAR_THE_BEST = 1.05
TOLERANCE = 0.2


@dataclass
class Verdict:
    """Of one configuration, with its own hints. Times are in microseconds."""

    estimated: float
    measured: float
    # The least under any of the hints that were swept.
    least: float
    is_hinted: bool
    bound: str

    @property
    def ratio(self) -> float:
        return self.estimated / self.measured


def estimates(executable: Path, gpu: str, folder: Path, rows: list[dict]) -> list[dict]:
    def request(row: dict) -> str:
        grid, source = [*row["grid"], 1, 1][:3], str(folder / row["source"])
        return json.dumps({"source": source, "gpu": gpu, "grid": grid, "arguments": row["arguments"]})

    requests = "\n".join(map(request, rows))
    answers = subprocess.run(executable, input=requests, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in answers.splitlines()]


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def fastest(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: verdict.measured)


def ranking_loss(verdicts: list[Verdict]) -> float:
    """How many times slower than the fastest configuration is the one with the least estimate."""
    return min(verdicts, key=lambda verdict: verdict.estimated).measured / fastest(verdicts).measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("name")
    parser.add_argument("estimate", type=Path)
    parser.add_argument("--gpu", required=True, help="the card that was measured, as `tile-run --estimate` names it")
    args = parser.parse_args()
    measured = json.loads((args.out / "times.json").read_text())
    rows, by_workload = measured["rows"], defaultdict(list)
    for row, estimate in zip(rows, estimates(args.estimate, args.gpu, args.out, rows), strict=True):
        times = {variant: time for variant, time in row["microseconds"].items() if variant.split()[0] == args.name}
        is_hinted = not row["label"].endswith("{}")
        verdict = Verdict(estimate["microseconds"], times[args.name], min(times.values()), is_hinted, estimate["bound"])
        by_workload[row["workload"]].append(verdict)

    print(f"{measured['gpu']:26}  fastest, µs  estimate/measured  ranked first/fastest  bound")
    for workload, verdicts in by_workload.items():
        best = fastest(verdicts)
        print(f"{workload:26} {best.measured:12.1f} {best.ratio:18.2f} {ranking_loss(verdicts):21.2f}  {best.bound}")
    workloads = list(by_workload.values())
    verdicts = [verdict for verdicts in workloads for verdict in verdicts]
    print("workloads within 20%:", share([abs(fastest(w).ratio - 1) <= TOLERANCE for w in workloads]))
    print("configurations within 20%:", share([abs(v.ratio - 1) <= TOLERANCE for v in verdicts]))
    print(f"median error: {statistics.median(abs(v.ratio - 1) for v in verdicts):.1%}")
    print("ranking within 5%:", share([ranking_loss(w) <= NEAR_THE_BEST for w in workloads if len(w) > 1]))
    for is_hinted, words in ((False, "with no hints"), (True, "whose own hints narrow the choice")):
        plans = [v.measured <= NEAR_THE_BEST * v.least for v in verdicts if v.is_hinted == is_hinted]
        print(f"plans within 5% of the best hints, {words}:", share(plans))


if __name__ == "__main__":
    main()
