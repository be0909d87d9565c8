"""How soon `plot` and `status` answer on a run with a million metric rows."""

import itertools
import json
import subprocess
import time

from benchmarks.harness import MAIN, header, row, trained

ROWS = 10**6


def main() -> None:
    with trained("--env", "CartPole-v1") as (folder, _):
        metrics = folder / "metrics.jsonl"
        real = [json.loads(line) for line in metrics.read_text().splitlines()]
        with metrics.open("w") as file:
            for index, figures in zip(range(ROWS), itertools.cycle(real)):
                print(json.dumps(figures | {"steps": 100 * index, "seconds": index / 3}), file=file)
        header(f"{ROWS:,} rows, {metrics.stat().st_size / 1e6:.0f} MB", "Seconds")
        for command in (["status"], ["plot", "--out", folder / "all.png"]):
            began = time.monotonic()
            subprocess.run([*MAIN, *command, folder], check=True, stdout=subprocess.DEVNULL)
            row(command[0], f"{time.monotonic() - began:.2f}")


if __name__ == "__main__":
    main()
