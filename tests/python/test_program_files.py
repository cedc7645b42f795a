"""Files as people save them give the result of a clean one, or a message that names the cause."""

import gzip
import json

import numpy as np
import pytest

import tofro

CLEAN = "date,x,y\n2020-01-01,1.5,2\n2020-01-02,NA,-3.25\n2020-01-03,0.5,1\n"
FASTA = ">a\nACGTAC\n>b\nGGA\n"


@pytest.fixture
def model(program):
    tofro.HMM.gaussian([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0, 0], [1, 2]], [1, 2]).save(
        program.folder / "m.json"
    )
    return "m.json"


@pytest.fixture
def dna(examples):
    return examples / "models/lambda.json"


@pytest.mark.parametrize("options", [(), ("--columns", "x,y", "--keep", "date")])
@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.upper().replace("NA", ""),
        CLEAN.replace("NA", "null").replace("1.5", '"+15e-1"'),
        CLEAN.replace("1.5", ' " 1.5" ').replace("date", '"date"').replace(",1\n", ',"1"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Daily report\n\n" + CLEAN,
        "Daily report,,\n,,\n" + CLEAN,
        "# made in 2020\n" + CLEAN,
        gzip.compress(CLEAN.encode()),
    ],
)
def test_tables(program, model, saved, options):
    want = program("hmm", "posterior", model, program.file("x.csv", CLEAN), *options)
    assert program("hmm", "posterior", model, program.file("x.csv", saved), *options) == want


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("1.5", "1.5x"), "line 2, column 'x': '1.5x' is not a number"),
        (CLEAN.replace(",1\n", "\n"), "line 4 has 2 cells"),
        (CLEAN.replace(",2\n", ",2,7\n"), "line 2 has 4 cells"),
        (CLEAN.replace(",", ";").replace("1.5", "1,500"), "decimals or thousands"),
        (CLEAN.replace("NA", '"NA'), "line 3: a quotation never closes"),
        ("1.5x,2\n1,3\n2,2\n", "line 1, column 1: '1.5x' is not a number"),
        ("?,?,0.5\n1,3,1\n2,2,1\n", "line 1, column 1: '?' is not a number"),
        ("a,b,c\n1.5,2,7\n3,1,1\n", "say which with --columns"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("\n", "empty"),
        (CLEAN + "Total,4.5,9\n", "line 5, column 'date': 'Total' looks like a row of totals"),
    ],
)
def test_bad_tables(program, model, saved, message):
    assert message in program.error("hmm", "score", model, program.file("x.csv", saved))


def test_a_blank_line_in_one_column_is_ambiguous(program, dna):
    assert "line 3 is blank" in program.error(
        "hmm", "score", dna, program.file("x.csv", "base\nA\n\nC\n")
    )
    scores = [
        program.rows("hmm", "score", dna, program.file("x", text))[1][1:]
        for text in ("base\nA\nNA\nc\n\n", 'A\n""\nC', ">x\nANC")
    ]
    assert scores[0] == scores[1] == scores[2]


@pytest.mark.parametrize(
    "saved",
    [
        FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        "\ufeff\n" + FASTA.lower().rstrip(),
        "Some prose\n; a comment\n> a first\nACG \n;x\n\nu ac\n>b\tsecond\nGGA\n",
        "@a\nACGTAC\n+\n@IIIII\n@b\nGG\nA\n+b\n>I\nI\n",
        gzip.compress(FASTA[:5].encode()) + gzip.compress(FASTA[5:].encode()),
    ],
)
def test_sequences(program, dna, saved):
    assert program("hmm", "score", dna, program.file("y", saved)) == program(
        "hmm", "score", dna, program.file("x", FASTA)
    )


def test_other_peoples_fasta(program, outside):
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    tofro.HMM.categorical([1], [[1]], [[1 / 26] * 26], alphabet=letters).save(
        program.folder / "m.json"
    )
    for path in (outside / "fasta").iterdir():
        text = (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        ).decode()
        records = [record.splitlines()[1:] for record in ("\n" + text).split("\n>")[1:]]
        want = [sum(len(line.strip()) for line in lines if line[:1] != ";") for lines in records]
        assert [int(row[1]) for row in program.rows("hmm", "score", "m.json", path)[1:]] == want


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", ">f8", "<i8", ">i4", "<i2", "i1"])
def test_npy(program, model, dtype, order):
    values = np.array([[1, -2], [3, 4], [0, 5]])
    np.save(program.folder / "x.npy", values.astype(float))
    want = program("hmm", "forward", model, "x.npy")
    np.save(program.folder / "x.npy", np.array(values[None], dtype, order=order))
    assert program("hmm", "forward", model, "x.npy") == want


def test_cut_off_files_are_errors(program, model, dna):
    np.save(program.folder / "x.npy", np.ones((9, 2)))
    wholes = [
        (model, (program.folder / "x.npy").read_bytes()),
        (dna, gzip.compress(FASTA.encode())),
    ]
    for which, whole in wholes:
        for length in range(7, len(whole), 5):
            assert "cut off" in program.error(
                "hmm", "score", which, program.file("cut", whole[:length])
            )
    assert "cut off" in program.error("hmm", "score", dna, program.file("x.fq", "@a\nACGT\n+\nII"))


def test_names_stay_text(program, dna):
    table = program.file("x.csv", 'id,base,note\n"=1+1",A,"a\t""b"""\n"=1+1",C,-5\n')
    options = "--group-by", "id", "--keep", "note"
    lines = program("hmm", "decode", dna, table, *options).splitlines()
    assert lines[1].startswith('\'=1+1\t1\t"a\t""b"""\t') and lines[2].startswith("'=1+1\t2\t-5\t")
    first = json.loads(program("hmm", "decode", dna, table, *options, "--format", "json"))[0]
    assert (first["sequence"], first["note"]) == ("=1+1", 'a\t"b"')
