import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tofro


@pytest.fixture
def taga(examples):
    return examples / "models/taga.json"


def numbers(rows, first=2):
    return np.array([row[first:] for row in rows[1:]], float)


def test_the_worked_example(program, taga):
    fasta = program.file("x.fa", ">x\nTAGA\n")
    header, row = program.rows("hmm", "score", taga, fasta)
    assert header == ["sequence", "length", "log_likelihood"] and row[:2] == ["x", "4"]
    assert_allclose(np.exp(float(row[2])), 0.00046224, rtol=1e-13)
    rows = program.rows("hmm", "backward", taga, fasta, "--linear", "--all-states")
    assert rows[0] == ["sequence", "position", "begin", "s1", "s2", "s3", "s4", "end"]
    assert rows[1][:3] == ["x", "0", "0.00046224"]
    assert rows[4][3:] == ["0.096", "0.018", "0.048", "0.009", "0"]
    forward, backward = (
        numbers(program.rows("hmm", name, taga, fasta)) for name in ("forward", "backward")
    )
    assert_allclose(
        np.exp(forward + backward) / 0.00046224,
        numbers(program.rows("hmm", "posterior", taga, fasta)),
    )
    assert [row[:4] for row in program.rows("hmm", "decode", taga, "-", input=">x\nTAGA")] == [
        ["x", "0", "2", "s1"],
        ["x", "2", "4", "s3"],
    ]


def test_linear_values_go_below_the_range_of_doubles(program, taga):
    fasta = program.file("x.fa", ">x\n" + "A" * 1000)
    mantissa, power = program.rows("hmm", "forward", taga, fasta, "--linear")[-1][3].split("e")
    assert_allclose(
        np.log10(float(mantissa)) + int(power), np.log10(0.5 * 0.4) + 999 * np.log10(0.32)
    )


def test_the_occasionally_dishonest_casino(program, outside):
    dice = [[1 / 6] * 6, [0.1] * 5 + [0.5]]
    model = tofro.HMM.categorical(
        [0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], dice, alphabet="123456", names=["fair", "loaded"]
    )
    model.save(program.folder / "casino.json")
    rolls = outside / "hmm/casino.fa"
    runs = [
        (int(row[1]) + 1, int(row[2]))
        for row in program.rows("hmm", "decode", "casino.json", rolls)
        if row[3] == "loaded"
    ]
    assert runs == [(49, 66), (79, 112), (180, 192), (271, 289)]
    assert_allclose(
        float(program.rows("hmm", "score", "casino.json", rolls)[1][2]), -516.927712279, atol=1e-9
    )
    assert_allclose(
        model.viterbi("".join(rolls.read_text().split()[1:]))[0], -539.494002646, atol=1e-9
    )


def test_eisners_ice_creams(program, outside):
    cones = [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]
    tofro.HMM.categorical(
        [0.5, 0.5], [[0.8, 0.1], [0.1, 0.8]], cones, [0.1, 0.1], alphabet="123"
    ).save(program.folder / "m.json")
    days = outside / "hmm/icecream.csv"
    assert_allclose(
        np.exp(float(program.rows("hmm", "score", "m.json", days)[1][2])), 9.127565e-19, rtol=1e-6
    )
    rows = program.rows("hmm", "posterior", "m.json", days, "--columns", "cones", "--keep", "day")
    assert_allclose(numbers(rows)[:2, [0, 2]], [[1, 0.8709], [2, 0.9769]], atol=5e-5)


@pytest.mark.parametrize(
    ("best", "rates"), [(-341.8787, [15.42, 26.02]), (-328.5275, [13.13, 19.71, 29.71])]
)
def test_default_training_reaches_the_published_earthquake_fits(program, outside, best, rates):
    counts = outside / "hmm/earthquakes.csv"
    report = dict(
        zip(
            *program.rows(
                "hmm",
                "train",
                counts,
                "--states",
                len(rates),
                "--emission",
                "poisson",
                "-o",
                "m.json",
            ),
            strict=True,
        )
    )
    assert_allclose(float(report["log_likelihood"]), best, atol=1e-4)
    free = len(rates) ** 2 + len(rates) - 1
    assert_allclose(
        [float(report["aic"]), float(report["bic"])],
        -2 * best + free * np.array([2, np.log(107)]),
        atol=1e-3,
    )
    assert_allclose(
        tofro.HMM.load(program.folder / "m.json").emissions[0].parameters.ravel(), rates, atol=0.006
    )
    assert_allclose(
        float(program.rows("hmm", "score", "m.json", counts)[1][2]),
        float(report["log_likelihood"]),
        rtol=1e-14,
    )


def test_training_does_not_depend_on_the_scale_of_the_data(program):
    truth = tofro.HMM.gaussian(
        [1, 0], [[0.98, 0.02], [0.05, 0.95]], [1e-3, -2e-3], [0.005**2, 0.02**2]
    )
    returns, fits = truth.sample(1500, seed=0)[0], []
    for scale in (1, 100):
        np.save(program.folder / "x.npy", returns * scale)
        program("hmm", "train", "x.npy", "--states", 2, "--emission", "gaussian", "-o", "m.json")
        model = tofro.HMM.load(program.folder / "m.json")
        fits.append(np.c_[model.emissions[0].parameters / [scale, scale**2], model.transitions])
    assert_allclose(*fits, rtol=1e-3)
    assert_allclose(np.sqrt(fits[0][:, 1]), [0.02, 0.005], rtol=0.15)


def test_training_on_labels_weights_and_mixed_columns(program):
    rows = (
        "id,w,sky,n,truth\n"
        + "a,2,sun,1,dry\na,2,sun,3,dry\na,2,rain,9,wet\nb,1,rain,5,dry\nb,1,rain,7,wet\n"
    )
    options = (
        "--group-by",
        "id",
        "--weights",
        "w",
        "--known",
        "truth",
        "--emission",
        "categorical,poisson",
    )
    program("hmm", "train", program.file("x.csv", rows), "--states", 2, *options, "-o", "m.json")
    model = tofro.HMM.load(program.folder / "m.json")
    assert model.names == ("dry", "wet") and model.emissions[0].alphabet == ("rain", "sun")
    assert_allclose(model.emissions[0].parameters, [[0.2, 0.8], [1, 0]])
    assert_allclose(model.emissions[1].parameters.ravel(), [13 / 5, 25 / 3])


def test_the_iteration_limit_is_not_convergence(program, examples):
    result = program.run(
        "hmm",
        "train",
        examples / "data/lambda.fa.gz",
        "--model",
        examples / "models/lambda.json",
        "--iterations",
        1,
        "-o",
        "m.json",
    )
    assert "iteration_limit" in result.stdout and "not converged" in result.stderr


def test_an_impossible_sequence(program, taga):
    fasta = program.file("x.fa", ">fine\nTAGA\n>short\nT\n")
    result = program.run("hmm", "score", taga, fasta)
    assert (
        result.stdout.endswith("short\t1\t-inf\n")
        and "sequence 'short', position 1" in result.stderr
    )
    for command in ("posterior", "decode"):
        assert "x.fa: sequence 'short', position 1: the sequence is impossible" in program.error(
            "hmm", command, taga, fasta
        )


def test_tracks_merge_labels_and_skip_gaps(program, examples):
    model, letters = (
        examples / "models/cpg.json",
        "AT" * 200 + "CG" * 200 + "N" * 50 + "nnCGCG" * 60,
    )
    fasta = program.file("x.fa", ">chr1 text\n" + letters)
    bed = program.rows("hmm", "decode", model, fasta, "--split-n", 10)
    assert [row[:4] for row in bed] == [
        ["chr1", "0", "400", "background"],
        ["chr1", "400", "800", "island"],
        ["chr1", "852", "1210", "island"],
    ]
    assert bed[1][4:] == ["0", ".", "400", "800", bed[2][8]] and bed[0][8] != bed[1][8]
    track = program.rows(
        "hmm", "posterior", model, fasta, "--format", "bedgraph", "--state", "island", "--bin", 25
    )
    binned = np.concatenate(
        [np.full(int(end) - int(start), float(value)) for _, start, end, value in track]
    )
    island = tofro.HMM.load(model).posteriors(letters)[:, :4].sum(1)
    assert_allclose(binned[:1200:25], island[:1200].reshape(-1, 25).mean(1), atol=5.1e-4)
    assert len(binned) == len(letters) and len(track) < 10


def test_filtering_ahead_and_json(program, examples):
    model = examples / "models/lambda.json"
    rows = json.loads(
        program("hmm", "filter", model, "-", "--ahead", 3, "--format", "json", input=">x\nGGCA")
    )
    assert [row["GC_rich"] for row in rows] == tofro.HMM.load(model).filter("GGCA", ahead=3)[
        :, 0
    ].tolist()


def test_samples_can_be_read_back(program, taga):
    program("hmm", "sample", taga, "--sequences", 5, "-o", "x.tsv")
    program("hmm", "sample", taga, "--sequences", 5, "--format", "fasta", "-o", "x.fa")
    from_table = program(
        "hmm", "score", taga, "x.tsv", "--group-by", "sequence", "--columns", "value"
    )
    assert from_table == program("hmm", "score", taga, "x.fa") and from_table.count("\n") == 6
    assert program.rows("hmm", "decode", taga, "x.fa", "--method", "sample", "--samples", 2)[0][
        2:
    ] == ["state_1", "state_2"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"s3": 0.8', '"s3": 0.7', "state 's1': the transitions and the end sum to 0.9"),
        ('"s3": 0.8', '"s9": 0.8', "state 's1': 'to' names 's9'"),
        ('"s3": 0.8', '"s1": 0.8', "line 6"),
        ('"end": 0.6', '"ends": 0.6', "state 's3': unknown key 'ends'"),
        ('"A": 0.1', '"Z": 0.1', "state 's4': 'emit' has 'Z'"),
        ('"tofro": 1', '"tofro": 2', "format 2"),
    ],
)
def test_a_bad_model_is_named(program, taga, old, new, message):
    error = program.error(
        "hmm",
        "score",
        program.file("m.json", taga.read_text().replace(old, new)),
        "-",
        input=">x\nA",
    )
    assert "m.json: " in error and message in error


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "hmm",
        "hmm score",
        "hmm score a b --nope",
        "hmm train a -o m",
        "hmm score a b --threads x",
    ],
)
def test_bad_usage(program, arguments):
    assert program.error(*arguments.split(), status=2)


def test_a_mantissa_that_rounds_up_to_ten(program):
    tofro.HMM.categorical([1], [[1]], [[0.25] * 4], alphabet="ACGT").save(program.folder / "m.json")
    rows = program.rows(
        "hmm", "forward", "m.json", "-", "--linear", "--digits", 1, input=">x\n" + "A" * 583
    )
    assert rows[-1][-1] == "1e-351"
