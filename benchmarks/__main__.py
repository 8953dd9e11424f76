"""`make bench`: rewrites docs/benchmarks.md, docs/validity.md, and the README's figures.

`make bench PARTS="speed scale"` rewrites those chapters alone. A part that fails keeps its old
chapter, and the others still run.
"""

import os
import platform
import re
import sys
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

import surefloor as sf
from benchmarks.common import DATA, HIGHLIGHTS, NO_DATA, ROOT, halves, table, timed

PAGE = ROOT / "docs" / "benchmarks.md"
SWEEP = ROOT / "docs" / "validity.md"
CHAPTERS = {
    "peers": "Against other tools",
    "validity": "Validity",
    "scores": "Floors from a score",
    "segments": "Weak segments",
    "untidy": "One peak, and several signals",
    "labels": "Chosen labels",
    "models": "Several models",
    "documents": "Documents and misses",
    "monitoring": "Keeping watch",
    "slices": "Segments in an audit",
    "signals": "Distance signals",
    "logistic": "Logistic models",
    "lipschitz": "Lipschitz floors",
    "noise_free": "Noise-free labels",
    "speed": "Speed",
    "commands": "Commands beside polars",
    "scale": "Scale",
    "wide": "Wide tables",
    "json_lines": "Nested JSON Lines",
    "exporting": "Exported SQL",
}
PACKAGES = ("numpy", "scipy", "numba", "polars", "scikit-learn", "mapie", "crepes", "venn-abers")
# How the README names the data sets.
IN_WORDS = {
    "gpt4o_misinfo": "GPT-4o judging misinformation",
    "acs_income": "income in the US census",
    "chest_xray": "chest X-rays, one for each patient",
    "imagenet_resnet101": "ResNet-101 on ImageNet",
    "cifar10_resnet110": "ResNet-110 on CIFAR-10",
    "llm_mmlu, gpt_4_turbo": "GPT-4 Turbo on exam questions (MMLU)",
}
CREDITS = """\
The data is public, and not part of this project. Put these as `NAME.parquet` in `SUREFLOOR_DATA`: model
outputs with the columns `label`, `prediction` and `score`, and the others with features and `label`.

| Sets | Predictions by | Data and labels by | From |
|---|---|---|---|
| imagenet_mobilenetv3, imagenet_resnet101, imagenet_resnext101, imagenet_senet154, imagenet_efficientnet_b3 | M. Hollemans | Deng, Russakovsky et al. | hollance/reliability-diagrams |
| cifar10_resnet110, cifar100_densenet40 | markus93/NN_calibration | Krizhevsky, Nair, Hinton | the same |
| cifar10_cleanlab, mnist_cleanlab, imdb_cleanlab, 20news_cleanlab | Northcutt, Athalye, Mueller | Krizhevsky et al.; LeCun, Cortes, Burges; Maas et al.; Lang | cleanlab/label-errors |
| nfl_elo | FiveThirtyEight | FiveThirtyEight | fivethirtyeight/nfl-elo-game |
| llm_mmlu, llm_hellaswag (columns `MODEL_correct`, `MODEL_prob` and the like) | Plaut et al. | Hendrycks et al.; Zellers et al. | bplaut/llm-calibration-and-correctness-prediction |
| acs_income (ten census columns) | boosted trees trained on 20,000 other rows | the US Census, through folktables (Ding et al.) | dssg/aequitas |
| gpt4o_misinfo (`source`, `topic`) | GPT-4o, run by Candès, Ilyas, Zrnic | Gabriel et al. | tijana-zrnic/pac-labels |
| chest_xray (`patient`, `age`, `sex`, `view`, `follow_up`) | J. Zech | NIH (Wang et al.) | jrzech/reproduce-chexnet; mlmed/torchxrayvision |
| conll_fields (`document`, `sentence`, `field`, `score`, `correct`) | dslim/bert-base-NER | Tjong Kim Sang and De Meulder | ningshixian/NER-CONLL2003 |
| diabetes (`risk`) | boosted trees trained on 25,000 other patients | Strack et al. | UCI |
| banking77, clinc150, mmlu_llama3 (with all-MiniLM-L6-v2's embeddings in `NAME.npy`) | TF-IDF and a logistic model; Llama 3, run by Plaut et al. | Casanueva et al.; Larson et al.; Hendrycks et al. | PolyAI-LDN/task-specific-datasets; clinc/oos-eval; lm-sys/RouteLLM |
| adult_boosted (with `sex`, `race`, `age`) | boosted trees trained on 15,000 other rows of adult | as adult | |
| banana | | Rätsch | KEEL |
| skin | | Bhatt and Dhall | UCI |
| letter, pendigits | | Slate; Alpaydin and Alimoglu | KEEL |
| adult | | Kohavi and Becker, from the US Census | UCI |
"""  # noqa: E501


def _machine():
    processor = platform.processor() or platform.machine()
    info = Path("/proc/cpuinfo")
    name = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    if name:
        processor = name[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"{os.cpu_count()} cores ({processor}) with {memory:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, {packages}"
    )


def _draw_picture():
    fit, new = halves("imagenet_resnet101", 0)
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    sf.plots.floors(sf.certify_scores(*fit, target=0.9), *new, ax=figure.subplots())
    figure.savefig(ROOT / "docs" / "floors.png", dpi=110, metadata={"Software": None})


def _update_readme(part, text):
    for name, words in IN_WORDS.items():
        text = text.replace(f"| {name} |", f"| {words} |")
    readme = ROOT / "README.md"
    before, _, after = re.split(f"<!-- /?{part} -->", readme.read_text())
    readme.write_text(f"{before}<!-- {part} -->\n\n{text}\n\n<!-- /{part} -->{after}")


def _highlights(top, title):
    """The opening table, with this chapter's rows replaced."""
    old = re.findall(r"^\| (.*) \| (.*) \| \[(.*)\]\(#.*\) \|$", top, flags=re.MULTILINE)
    rows = [row for row in old if row[2] != title] + [(*row, title) for row in HIGHLIGHTS.items()]
    rows.sort(key=lambda row: list(CHAPTERS.values()).index(row[2]))
    linked = [[what, measured, _link(chapter)] for what, measured, chapter in rows]
    return table(["what", "measured", "method"], linked, 3)


def _link(chapter):
    anchor = chapter.lower().replace(" ", "-").replace(",", "")
    return f"[{chapter}](#{anchor})"


def _update_page(title, text):
    top, *parts = re.split(r"^## (.*)\n", PAGE.read_text(), flags=re.MULTILINE)
    chapters = dict(zip(parts[::2], parts[1::2], strict=True)) | {title: text, "Data": CREDITS}
    opening = (
        '`make bench` writes this page, and `make bench PARTS="speed scale"` those chapters alone. '
        f"The machine has {_machine()}. [The README](../README.md) has the main figures."
    )
    ordered = (name for name in (*CHAPTERS.values(), "Data") if name in chapters)
    body = (f"## {name}\n\n{chapters[name].strip()}" for name in ordered)
    PAGE.write_text("\n\n".join(["# Benchmarks", _highlights(top, title), opening, *body]) + "\n")


def _run_part(part):
    module = import_module(f"benchmarks.{part}")
    HIGHLIGHTS.clear()
    text, seconds = timed(module.run)
    print(f"{part}: {seconds:.0f} s", file=sys.stderr)
    if not DATA.is_dir():  # a page with gaps must not replace a whole one
        print(text, f"The docs are unchanged. {NO_DATA}", sep="\n")
        return
    if part == "validity":
        SWEEP.write_text(f"# The validity sweep\n\n{text.strip()}\n")
        text = "Every method runs on its worst cases in [the validity sweep](validity.md)."
    _update_page(CHAPTERS[part], f"Part `{part}`.\n\n{text.strip()}")
    if hasattr(module, "headline"):
        _update_readme(part, module.headline())
    if part == "peers":
        _draw_picture()


def main(parts):
    unknown = set(parts) - set(CHAPTERS)
    if unknown:
        sys.exit(f"{min(unknown)} is not a part; choose from {' '.join(CHAPTERS)}")
    failed = []
    for part in parts or CHAPTERS:
        try:
            _run_part(part)
        except Exception:
            traceback.print_exc()
            failed.append(part)
    if failed:
        sys.exit(f'Some parts failed. To run them again: make bench PARTS="{" ".join(failed)}"')


if __name__ == "__main__":
    main(sys.argv[1:])
