"""Whole commands on a chromosome's worth of bases, with the 8-state CpG model."""

import tempfile

from common import BUILD, ROOT, heading, row, run_measured, table

MODEL, TOFRO = ROOT / "examples/models/cpg.json", BUILD / "tofro"
COMMANDS = {
    "score": ("score",),
    "decode, to BED": ("decode",),
    "decode --method posterior": ("decode", "--method", "posterior"),
    "posterior, to bedGraph": (
        "posterior",
        "--format",
        "bedgraph",
        "--state",
        "island",
        "--bin",
        100,
    ),
}

if __name__ == "__main__":
    heading("Genomes", "numpy")
    with tempfile.TemporaryDirectory() as folder:
        for millions in (25, 250):
            run_measured(
                TOFRO,
                "hmm",
                "sample",
                MODEL,
                "--length",
                millions * 10**6,
                "--format",
                "fasta",
                "-o",
                f"{folder}/{millions}",
            )
        table("`tofro hmm`", "25 million bases, s", "250 million, s", "250 million, MB")
        for name, (command, *options) in COMMANDS.items():
            small, large = (
                run_measured(
                    TOFRO,
                    "hmm",
                    command,
                    MODEL,
                    f"{folder}/{millions}",
                    *options,
                    "-o",
                    f"{folder}/out",
                )
                for millions in (25, 250)
            )
            row(name, small[0], large[0], large[1])
