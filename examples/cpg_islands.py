"""Finds CpG islands in human DNA: writes cpg_islands.bed with the program, and cpg_islands.png."""

import gzip
import os
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tofro
import tofro.plot

here = Path(__file__).parent
model_file, fasta = here / "models/cpg.json", here / "data/human_Z69719.fa.gz"
program = Path(os.environ.get("TOFRO_BUILD", here.parent / "build"), "tofro")
subprocess.run([program, "hmm", "decode", model_file, fasta, "-o", "cpg_islands.bed"], check=True)
for line in Path("cpg_islands.bed").read_text().splitlines():
    if "island" in line:
        print(*line.split("\t")[:4], sep="\t")

model = tofro.HMM.load(model_file)
letters = "".join(gzip.decompress(fasta.read_bytes()).decode().splitlines()[1:])
is_cpg = [letters[i : i + 2] == "CG" for i in range(len(letters))]
density = np.convolve(is_cpg, np.ones(300) / 3, "same")

figure, (top, bottom) = plt.subplots(2, figsize=(11, 5), sharex=True, layout="constrained")
tofro.plot.segmentation(model.viterbi(letters)[1], model.labels, values=density, ax=top)
top.set(title="Z69719, human chromosome 16", xlabel="", ylabel="CpG per 100 bases")
tofro.plot.posteriors(model.posteriors(letters), model.labels, ax=bottom)
figure.savefig("cpg_islands.png")
