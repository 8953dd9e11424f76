"""`make bench`: rewrites docs/benchmarks.md, and the README's table and picture."""

import os
import platform
import re
import sys
import time
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

import surefloor as sf
from benchmarks import (
    lipschitz,
    monitoring,
    noise_free,
    peers,
    scale,
    scores,
    signals,
    speed,
    validity,
)
from benchmarks.common import DATA, NO_DATA, ROOT, halves, timed

CHAPTERS = {
    "Against other tools": peers,
    "Validity": validity,
    "Floors from a score": scores,
    "Distance signals": signals,
    "Lipschitz floors": lipschitz,
    "Noise-free labels": noise_free,
    "Keeping watch": monitoring,
    "Speed": speed,
    "Scale": scale,
}
PACKAGES = ("numpy", "scipy", "numba", "polars", "scikit-learn", "mapie", "crepes", "venn-abers")
CREDITS = """\
The data is public, and not part of this project. Put these as `NAME.parquet` in `SUREFLOOR_DATA`: model
outputs with the columns `label`, `prediction` and `score`, and the others with features and `label`.

| Sets | Predictions by | Data and labels by | From |
|---|---|---|---|
| imagenet_resnet101, imagenet_resnext101 | M. Hollemans | Deng, Russakovsky et al. | hollance/reliability-diagrams |
| cifar10_resnet110, cifar100_densenet40 | markus93/NN_calibration | Krizhevsky, Nair, Hinton | the same |
| cifar10_cleanlab, mnist_cleanlab, imdb_cleanlab, 20news_cleanlab | Northcutt, Athalye, Mueller | Krizhevsky et al.; LeCun, Cortes, Burges; Maas et al.; Lang | cleanlab/label-errors |
| nfl_elo | FiveThirtyEight | FiveThirtyEight | fivethirtyeight/nfl-elo-game |
| skin | | Bhatt and Dhall | UCI |
| letter, pendigits | | Slate; Alpaydin and Alimoglu | KEEL |
| adult | | Kohavi and Becker, from the US Census | UCI |
"""  # noqa: E501


def _machine():
    processor = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists() and (
        name := re.search(r"model name\s*: (.*)", info.read_text())
    ):
        processor = name[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"{os.cpu_count()} cores ({processor}) with {memory:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, {packages}"
    )


def _update_readme():
    fit, new = halves("imagenet_resnet101", 0)
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    sf.plots.floors(sf.certify_scores(*fit, target=0.9), *new, ax=figure.subplots())
    figure.savefig(ROOT / "docs" / "floors.png", dpi=110, metadata={"Software": None})
    readme = ROOT / "README.md"
    before, _, after = re.split(r"<!-- /?headline -->", readme.read_text())
    readme.write_text(
        f"{before}<!-- headline -->\n\n{peers.headline()}\n\n<!-- /headline -->{after}"
    )


def main():
    started, chapters = time.perf_counter(), []
    for title, module in CHAPTERS.items():
        text, seconds = timed(module.run)
        print(f"{title}: {seconds:.0f} s", file=sys.stderr)
        chapters.append(f"## {title}\n\n{text.strip()}")
    minutes = (time.perf_counter() - started) / 60
    opening = f"`make bench` writes this page. It took {minutes:.0f} minutes on {_machine()}."
    page = "\n\n".join(["# Benchmarks", opening, *chapters, f"## Data\n\n{CREDITS}"])
    if DATA.is_dir():
        (ROOT / "docs" / "benchmarks.md").write_text(page)
        _update_readme()
    else:  # a page with gaps must not replace a whole one
        print(page, f"The docs are unchanged. {NO_DATA}", sep="\n")


if __name__ == "__main__":
    main()
