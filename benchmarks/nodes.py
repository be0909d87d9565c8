"""Two nodes, in two network namespaces of this machine. It needs root and iproute2."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import tyro

from a3c.runs.model_file import read_model
from a3c.runs.status import run_status
from benchmarks.harness import MAIN, ROOT, evaluated, header, row

SPACES = [f"a3c-{os.getpid()}-{node}" for node in range(2)]
ADDRESSES = ["10.203.0.1", "10.203.0.2"]
WALKER = ["--env", "BipedalWalker-v3", "--quiet"]


def ip(node: int, words: str) -> None:
    subprocess.run(["ip", "-n", SPACES[node], *words.split()], check=True)


@contextmanager
def network(delay_ms: float) -> Iterator[None]:
    with ExitStack() as stack:
        for name in SPACES:
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        if delay_ms:
            line = [sys.executable, ROOT / "benchmarks/slow_link.py", str(delay_ms / 1000)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            link = subprocess.Popen(["ip", "netns", "exec", SPACES[0], *line], **pipes)
            stack.callback(link.kill)
            link.stdout.readline()
        else:
            ip(0, "link add link0 type veth peer name link1")
        ip(0, f"link set link1 netns {SPACES[1]}")
        for node, address in enumerate(ADDRESSES):
            ip(node, f"address add {address}/24 dev link{node}")
            ip(node, f"link set link{node} mtu 9000 up")
            ip(node, "link set lo up")
        if delay_ms:
            link.stdin.close()
        yield


def launch(node: int, folder: str, flags: list[str], elastic: bool = False) -> subprocess.Popen:
    meeting = f"--node-rank {node} --master-addr {ADDRESSES[0]}"
    if elastic:
        meeting = f"--rdzv-backend c10d --rdzv-endpoint {ADDRESSES[0]}"
        meeting += f" --rdzv-conf is_host={1 - node} --local-addr {ADDRESSES[node]}"
    torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting.split()]
    torchrun += ["--nnodes", "2", "--max-restarts", "3", MAIN[1]]
    line = ["ip", "netns", "exec", SPACES[node], *torchrun, *flags, "--workers", "1"]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": f"link{node}"}
    variables["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    with Path(folder, f"torchrun-{node}.log").open("a") as log:
        return subprocess.Popen([*line, "--run-dir", folder], env=variables, stderr=log)


def solve(delay_ms: float | None, flags: list[str]) -> tuple[float, float, float]:
    """Seconds from the launch to the model and to the summary, and the model's score."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if delay_ms is not None:
            stack.enter_context(network(delay_ms))
        began = time.time()
        if delay_ms is None:
            commands = [subprocess.Popen([*MAIN, *flags, "--workers", "2", "--run-dir", folder])]
        else:
            commands = [launch(node, folder, flags) for node in range(2)]
        if any([command.wait() for command in commands]):  # noqa: C419
            raise RuntimeError([path.read_text() for path in Path(folder).glob("torchrun*")])
        summary = Path(folder, "summary.json")
        figures = json.loads(summary.read_text())
        if figures["merges"]:
            rate = figures["merges"] / (figures["steps"] / figures["steps_per_second"])
            print(
                f"{rate:.0f} merges a second, of {figures['merge_bytes']:,} bytes", file=sys.stderr
            )
        ended = summary.stat().st_mtime - began
        found = read_model(Path(folder, "best.safetensors")).record["seconds"]
        found += ended - figures["seconds"]
        return found, ended, evaluated(Path(folder))["mean_return"]


def race(
    seeds: tuple[int, ...] = (71, 72, 73, 74, 75),
    delays_ms: tuple[float, ...] = (0, 20),
    local: bool = True,
) -> None:
    """Solving BipedalWalker with two local workers, and with one on each node."""
    links = [*[None] * local, *delays_ms]
    header("Seed", *("Two local workers" if d is None else f"Two nodes, {d:g} ms" for d in links))
    table = []
    for seed in seeds:
        table.append(
            [solve(d, [*WALKER, "--stop-when-solved", "--seed", str(seed)]) for d in links]
        )
        row(
            seed,
            *(f"{found:.1f} s ({ended:.1f}): {score:.0f}" for found, ended, score in table[-1]),
        )
    medians = [map(statistics.median, zip(*runs, strict=True)) for runs in zip(*table, strict=True)]
    row("Median", *(f"{found:.1f} s ({ended:.1f})" for found, ended, _ in medians))


def kill(victim: int = 1, checkpoint_seconds: int = 5, elastic: bool = True) -> None:
    """SIGKILL a node's main process and workers or, for node 1, its torchrun too."""
    flags = [*WALKER, "--checkpoint-every", str(checkpoint_seconds), "--total-steps", "6e5"]
    with tempfile.TemporaryDirectory() as folder, network(0):
        last = Path(folder, "last.safetensors")
        nodes = [launch(node, folder, flags, elastic) for node in range(2)]
        while not last.exists() or not read_model(last).record["steps"]:
            time.sleep(0.2)
        time.sleep(0.7 * checkpoint_seconds)
        before, agent = run_status(Path(folder)), psutil.Process(nodes[victim].pid)
        for process in [*[agent] * victim, *agent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(1)
        kept = read_model(last).record["steps"]
        if victim:  # as a scheduler would
            nodes[victim] = launch(victim, folder, flags, elastic)
        codes, after = [node.wait() for node in nodes], run_status(Path(folder))
        if any(codes):
            raise RuntimeError([path.read_text() for path in Path(folder).glob("torchrun*")])
        lost = max(before["steps"] - kept, 0) / before["steps_per_second"]
        header("Steps at the last report", "Went on from", "Lost", "Ended at", "Score")
        score = evaluated(Path(folder))["mean_return"]
        row(
            f"{before['steps']:,}",
            f"{kept:,}",
            f"{lost:.1f} s",
            f"{after['steps']:,}",
            f"{score:.0f}",
        )


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"race": race, "kill": kill}, description=__doc__)
