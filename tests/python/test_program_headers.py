"""No row of a table is taken for its header, or its header for a row, in silence."""

import numpy as np
import pytest

import tofro

LOGITS = "0.5,1.25,-1\n-1.5,2.75,0\n2.5,0.1,1\n"


@pytest.fixture
def score(program):
    """Scores a table under a standard normal of some columns, or a model of the weather."""
    for columns in 1, 2, 3:
        tofro.HMM.gaussian([1], [[1]], [[0] * columns], [1]).save(
            program.folder / f"{columns}.json"
        )
    weather = tofro.HMM.categorical(
        [1], [[1]], [[0.5, 0.25, 0.25]], alphabet=["sun", "light rain", "heavy rain"]
    )
    weather.save(program.folder / "weather.json")
    return lambda model, text, *options: program.run(
        "hmm", "score", f"{model}.json", "-", *options, input=text
    )


@pytest.mark.parametrize(
    ("model", "saved", "options", "clean"),
    [
        (3, "0,1,2\n" + LOGITS, "", LOGITS),
        (3, "1,2,3\n" + LOGITS, "", LOGITS),
        (1, ",0\n0,4\n1,7\n", "", "4\n7\n"),
        (1, "0\n0.5\n1.5\n", "--header yes", "0.5\n1.5\n"),
        (1, "0\n0.5\n1.5\n", "--header no", "x\n0\n0.5\n1.5\n"),
        (1, "2020-01-01,0\n2020-01-02,1.5\n", "", "x\n0\n1.5\n"),
        (2, "id,2019,2020\na,0.5,1\nb,1.5,3\n", "--columns 2019,2020", "0.5,1\n1.5,3\n"),
        (1, "id,2019\na,0.5\na,1.5\n", "--group-by id", "0.5\n1.5\n"),
        (
            1,
            "2020-01-01,\n2020-01-02,\n2020-01-03,1.5\n2020-01-04,3\n",
            "--columns 2",
            "x\nNA\nNA\n1.5\n3\n",
        ),
        (1, "Prices,\n2020-01-03,1.5\n2020-01-04,3\n", "--columns 2", "1.5\n3\n"),
        (1, '""\n""\n1.5\n3\n', "", "x\nNA\nNA\n1.5\n3\n"),
        (2, "NA,\n1,2\n3,4\n", "", "x,y\nNA,NA\n1,2\n3,4\n"),
        (2, ",\n1,2\n3,4\n", "--header no", "x,y\nNA,NA\n1,2\n3,4\n"),
        (2, "# seed, 42\nx,y\n0.5,1\n1.5,3\n", "", "0.5,1\n1.5,3\n"),
        (2, "# made by foo, bar\nx,y\n0.5,1\n1.5,3\n", "", "0.5,1\n1.5,3\n"),
        (2, "Run 7 of 9\n0.5 1\n1.5 3\n", "", "0.5,1\n1.5,3\n"),
        (2, '"x" "y"\n"a" 0.5 1\n"b" 1.5 3\n', "--columns y,x", "1,0.5\n3,1.5\n"),
        (2, '"x"\t"y"\n"1"\t0.5\t1\n"2"\t1.5\t3\n', "", "0.5,1\n1.5,3\n"),
        (3, LOGITS.replace(",", " ").replace(".", ","), "", LOGITS),
        (1, "id,code,x\na,114 55,0.5\nb,211 20,1.5\n", "", "0.5\n1.5\n"),
        (1, "x\nTRUE\nFalse\n", "", "x\n1\n0\n"),
        (1, "age,x\n18-30,0.5\n>65,2.5\n18-30,1\n", "", "0.5\n2.5\n1\n"),
        (
            "weather",
            "w\nlight rain\nheavy rain\nlight rain\n",
            "",
            'w\n"light rain"\n"heavy rain"\n"light rain"\n',
        ),
    ],
)
def test_the_same_as_a_clean_table(score, model, saved, options, clean):
    got, want = score(model, saved, *options.split()), score(model, clean)
    assert got.returncode == want.returncode == 0, got.stderr
    assert got.stdout.split()[-2:] == want.stdout.split()[-2:]


@pytest.mark.parametrize(
    ("model", "saved", "options", "status", "message"),
    [
        (1, "0\n0.5\n1.5\n", "", 1, "line 1 could be data, or a header"),
        (2, "0 1\n0.1 0.99\n0.2 0.98\n", "", 1, "line 1 could be data, or a header"),
        (1, "date,0\n2020-01-01,0.5\n2020-01-02,1.5\n", "", 1, "line 1 could be data, or a header"),
        (2, "id,2019,2020\na,0.5,1\nb,1.5,3\n", "", 1, "line 1 could be data, or a header"),
        (
            1,
            "day,7\n1,0.5\n2,1.5\n",
            "--columns 2",
            1,
            "'day' is not a number; if this line is the header",
        ),
        (1, "#DIV/0!\n1.5\n2.5\n", "", 1, "'#DIV/0!' is not a number"),
        (2, "1x,<0.1\n1.5,1\n2.5,1\n", "", 1, "'1x' is not a number"),
        (1, "x\n\n0.5\n1.5\n", "", 1, "line 2 is blank"),
        (1, "d;y\na;1.200\nb;2.300\nc;900\n", "", 1, "the point could mark decimals or thousands"),
        (2, "x,y\n0.5,1\n1.5\n2.5,2\n", "", 1, "line 3 has 1 cells"),
        (1, "d,x,w\na,1,u\nb,2,v\nTotal,3,\n", "", 1, "a row of totals"),
        (2, "x,y\n", "", 1, "no rows of data"),
        (1, "x\n1\n", "--split-n 5", 1, "--split-n is for FASTA"),
        (1, "0\n4\n7\n", "", 0, "line 1 is read as data"),
        (2, ",\n1,2\n3,4\n", "", 0, "the empty cells above line 2 are skipped"),
        ("weather", "snow\nsun\nsun\n", "", 0, "line 1 is read as the header"),
    ],
)
def test_doubt_is_told(score, model, saved, options, status, message):
    result = score(model, saved, *options.split())
    assert result.returncode == status and message in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("saved", "shares"),
    [
        ("sun\nrain\nsun\nrain\n", {"rain": 0.5, "sun": 0.5}),
        ("level\nlow\nlow\n>10\nlow\n", {">10": 0.25, "low": 0.75}),
    ],
)
def test_every_symbol_of_a_lone_column_is_learnt(program, saved, shares):
    program(
        "hmm", "train", "-", "--states", 1, "--emission", "categorical", "-o", "m.json", input=saved
    )
    emit = tofro.HMM.load(program.folder / "m.json").to_dict()["states"][0]["emit"]
    assert emit == pytest.approx(shares)


@pytest.mark.parametrize(
    "saved",
    [
        "a,b,<blank>\n1.25,-1,0.5\n2.75,0,-1.5\n0.1,1,2.5\n",
        "b,a,blank\n-1,1.25,0.5\n0,2.75,-1.5\n1,0.1,2.5\n",
        "frame,<blank>,a,b\n0,0.5,1.25,-1\n1,-1.5,2.75,0\n2,2.5,0.1,1\n",
        "1,2,3\n" + LOGITS,
        "<blank>,a,b,remarks\n" + LOGITS.replace("\n", ",checked\n"),
    ],
)
def test_the_headings_of_emissions(program, saved):
    command = (
        "ctc",
        "loss",
        "-",
        "--vocab",
        program.file("v", '["<blank>", "a", "b"]'),
        "--text",
        "ab",
    )
    assert program(*command, input=saved) == program(*command, input=LOGITS)


def test_symbols_that_differ_in_case_and_a_column_of_another_name_get_notes(program):
    train = "hmm", "train", "-", "--states", 1, "--emission", "categorical", "-o", "m.json"
    assert "'Sun' and 'sun' are taken as two" in program.run(*train, input="w\nsun\nSun\n").stderr
    assert (
        "using the column sky"
        in program.run("hmm", "score", "m.json", "-", input="sky\nsun\n").stderr
    )


def test_numerals_are_the_same_symbols_everywhere(program):
    model = tofro.HMM.categorical([1], [[1]], [[0.7, 0.2, 0.1]], alphabet=[1, 2, 10])
    model.save(program.folder / "m.json")
    want = np.log(0.7 * 0.7 * 0.1)
    assert float(
        program.rows("hmm", "score", "m.json", "-", input="x\n1\n1\n10\n")[1][2]
    ) == pytest.approx(want)
    for x in [1, 1, 10], [1.0, np.nan, 1, 10], [1, None, "1", 10]:
        assert model.score(x) == pytest.approx(want)
    with pytest.raises(ValueError, match="position 2: the symbol '0' is not in the alphabet"):
        model.score([1, 0])
    assert set(model.sample(99, seed=0)[0].ravel()) == {1, 2, 10}
    np.save(program.folder / "x.npy", [1, 1])
    assert "the symbol '1' or a place" in program.error("hmm", "score", "m.json", "x.npy")
