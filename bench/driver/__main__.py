"""Times Kiln beside its peers. docs/reference/performance.md gives the method.

The exit status is 1 if something could not be measured.
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import capacity_rows
import cutlass_rows
import fleet_rows
import kernel_rows
import link_rows
import load_rows
import nvcc_rows
import overhead_rows
import program_rows
import report
import tuning_rows
from child import BenchError
from figures import Figure
from rig import Machine, Rig
from sources import Sources

ROWS: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "cupy": program_rows.cupy,
    "ranks": program_rows.ranks,
    "pytorch": program_rows.pytorch,
    "cudnn": program_rows.cudnn,
    "cuda-core": program_rows.cuda_core,
    "run-overhead": program_rows.run_overhead,
    "cached": load_rows.cached,
    "hit": overhead_rows.hit,
    "headers": overhead_rows.headers,
    "cold": load_rows.cold,
    "cold-variants": load_rows.cold_variants,
    "cutlass": cutlass_rows.cutlass,
    "first-compile": load_rows.first_compile,
    "host-code": nvcc_rows.host_code,
    "link": link_rows.link,
    "crowd": load_rows.crowd,
    "shared": fleet_rows.shared,
    "warm-up": capacity_rows.warm_up,
    "instantiations": capacity_rows.instantiations,
    "launch": overhead_rows.launch,
    "operator": overhead_rows.operator,
    "tuning": tuning_rows.tuning,
    "tuned": tuning_rows.tuned,
    "kernels": kernel_rows.kernels,
    "memory": capacity_rows.memory,
    # Last, because the disk is busy with its files for a while afterwards.
    "big-cache": capacity_rows.big_cache,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:14} {row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="what to measure [all]")
    parser.add_argument("--quick", action="store_true", help="fewer samples, and smaller sizes")
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "build",
        metavar="DIR",
        help="a build tree, taken as it is [build]",
    )
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the results [BUILD/bench]")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"There is no row '{unknown[0]}'. The rows are: {', '.join(ROWS)}.")
    if not (arguments.build / "tests/bench").is_file():
        parser.error(f"{arguments.build} has no tests/bench. Run ./dev build.")
    return arguments


def measure(name: str, rig: Rig, result: report.RowResult, save: Callable[[], None]) -> None:
    """Saves and shows each figure as it comes, so that a run which is cut short leaves them."""
    print(f"{name}:", file=sys.stderr)
    start = time.monotonic()
    try:
        with rig:
            for figure in ROWS[name](rig):
                result.figures.append(figure)
                result.seconds = time.monotonic() - start
                save()
                print(f"  {report.line_of(figure)}", file=sys.stderr)
    except Exception as error:
        result.problems.append(str(error) if isinstance(error, BenchError) else repr(error))
    result.seconds = time.monotonic() - start
    save()
    took = [f"{result.seconds:.0f} s"] if result.figures or result.problems else []
    outcome = ", ".join(took + rig.notes) or "needs a GPU"
    print(f"  {outcome}", *result.problems, sep="\n  failed: ", file=sys.stderr)


def render(machine: Machine, results: list[report.RowResult], *, quick: bool) -> dict[str, str]:
    """Each file's name and content."""
    description = report.describe(machine, quick=quick)
    figures = [figure for result in results for figure in result.figures]
    kernels = [each for each in figures if isinstance(each, kernel_rows.KernelFigure)]
    others = [each for each in figures if not isinstance(each, kernel_rows.KernelFigure)]
    parts = [f"{description}\n", report.markdown(others, kernels), report.remarks(results)]
    return {
        "results.md": "\n".join(filter(None, parts)),
        "results.json": json.dumps(report.as_json(machine, results, quick=quick), indent=2) + "\n",
    }


def draw_charts(results_json: Path) -> list[str]:
    """A machine with a GPU may lack matplotlib, which must not cost the run."""
    try:
        import charts
    except ImportError as error:
        command = f"python3 -B {Path(__file__).with_name('charts.py')} {results_json}"
        print(f"No charts: {error}. Draw them after ./dev setup: {command}", file=sys.stderr)
        return []
    return charts.draw(results_json)


def main() -> int:
    arguments = parse_arguments()
    build, quick = arguments.build.resolve(), arguments.quick
    output = arguments.output or build / "bench"
    output.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the daemons are stopped.
    machine = Machine.of(build)

    results: list[report.RowResult] = []
    files: dict[str, str] = {}

    def save() -> None:
        files.update(render(machine, results, quick=quick))
        for file, content in files.items():
            (output / file).write_text(content, "utf-8")

    # Not under TMPDIR, which may be too deep: a socket's path has at most 107 bytes.
    with tempfile.TemporaryDirectory(prefix="kiln-bench.", dir="/tmp") as folder:
        sources = Sources(Path(folder))
        for name in dict.fromkeys(arguments.rows or ROWS):
            rig = Rig(build, machine, Path(folder), sources, quick=quick)
            results.append(report.RowResult(name, problems=rig.problems))
            measure(name, rig, results[-1], save)
        # Before the folder goes: some disks take minutes to remove the big cache.
        print(files["results.md"], flush=True)
        written = [*files, *draw_charts(output / "results.json")]
        print(f"Wrote {', '.join(written)} in {output}", file=sys.stderr)
    return int(any(result.problems for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
