import json

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def speech(examples):
    return examples / "data/speech.npy", "--vocab", examples / "data/speech_vocab.json"


def test_handwriting(program, outside):
    line = outside / "ctc/handwriting_line.csv", "--vocab", outside / "ctc/handwriting_vocab.json"
    loss = program.rows("ctc", "loss", *line, "--text", "the fake friend of the family, like the")
    assert loss[0] == ["loss"] and float(loss[1][0]) == pytest.approx(28.090721774903226, rel=1e-13)
    assert program.rows("ctc", "decode", *line)[1][0] == "the fak friend of the fomly hae tC"
    assert (
        program.rows("ctc", "decode", *line, "--beam", 25)[1][0]
        == "the fak friend of the fomcly hae tC"
    )


def test_speech_with_ties(program, outside):
    clip = outside / "ctc/speech_ties.npy", "--vocab", outside / "ctc/speech_vocab.json"
    text = program.rows("ctc", "decode", *clip, "--beam", 50)[1][0]
    assert (
        text
        == "i have a good deal of will you remember and what i have set my mind upon no doubt i shall some day achieve"
    )
    assert float(program.rows("ctc", "loss", *clip, "--text", text)[1][0]) == pytest.approx(
        0.0703633, abs=1e-7
    )


def test_probabilities_are_not_read_as_logits(program):
    inputs = (
        program.file("p.csv", "0.6,0.4,0\n0.6,0.4,0\n"),
        "--vocab",
        program.file("v.txt", "<blk>\na\nb\n"),
    )
    result = program.run("ctc", "loss", *inputs, "--text", "a")
    assert (
        float(result.stdout.split()[1]) == pytest.approx(0.446287, abs=1e-6)
        and "probabilities" in result.stderr
    )
    assert (
        float(program("ctc", "loss", *inputs, "--text", "a", "--input", "logits").split()[1]) > 0.8
    )
    rows = program.rows("ctc", "posterior", *inputs, "--text", "a")
    assert rows[0] == ["frame", "<blk>", "a", "b"]
    assert_allclose(np.array(rows[1:], float), [[0, 0.375, 0.625, 0], [1, 0.375, 0.625, 0]])
    assert program.rows("ctc", "decode", *inputs)[1][0] == ""
    assert [
        row[0] for row in program.rows("ctc", "decode", *inputs, "--beam", 4, "--n-best", 4)
    ] == ["text", "a", ""]


def test_alignment_prints_words_as_typed(program, speech):
    text = "He was NOT an ill-disposed, young man!"
    words = json.loads(
        program(
            "ctc", "align", *speech, "--text", text, "--format", "json", "--frame-seconds", 0.02
        )
    )["words"]
    assert " ".join(word["text"] for word in words) == text
    tokens = program.rows("ctc", "decode", *speech, "--times")
    assert [words[0]["start_frame"], words[0]["start"]] == [
        int(tokens[1][2]),
        pytest.approx(int(tokens[1][2]) * 0.02),
    ]
    program("ctc", "align", *speech, "--text", text, "--frame-seconds", 0.02, "-o", "out.SRT")
    assert (program.folder / "out.SRT").read_text().splitlines()[2] == text


@pytest.mark.parametrize(
    "vocabulary",
    [
        '["<pad>", "a", "|"]',
        '{"a": 1, "|": 2, "[PAD]": 0}',
        "\ufeff[PAD]\r\na\r\n \r\n\r\n",
        "<blk> 0\n<space> 2\na 1\n",
        '["<pad>", "A", " ", "<s>"]',
    ],
)
def test_vocabularies_in_every_form(program, vocabulary):
    emissions = program.file("x.csv", "1,2,3\n4,6,5\n9,7,8\n2,3,1\n")
    want = program(
        "ctc",
        "loss",
        emissions,
        "--vocab",
        program.file("w.json", '["a", " "]'),
        "--blank",
        0,
        "--text",
        "a a",
    )
    assert (
        program("ctc", "loss", emissions, "--vocab", program.file("v", vocabulary), "--text", "a a")
        == want
    )


def test_bad_input_names_the_cause(program, speech):
    assert "no token for '?', in 'man?'" in program.error(
        "ctc", "loss", *speech, "--text", "young man?"
    )
    assert "needs at least 199 frames, and there are 149" in program.error(
        "ctc", "align", *speech, "--text", "a" * 100
    )
    assert "not in the vocabulary" in program.error("ctc", "align", *speech, "--text", "он не был")
    vocabulary = program.file("v.txt", "a\nb\n")
    assert "2 tokens, but the emissions have 32" in program.error(
        "ctc", "decode", speech[0], "--vocab", vocabulary
    )
    assert "--blank" in program.error(
        "ctc", "decode", program.file("x.csv", "1,2\n3,5\n"), "--vocab", vocabulary
    )
    assert "line 2, column 1: 'nan'" in program.error(
        "ctc", "decode", program.file("x.csv", "1,2\nnan,5\n"), "--vocab", vocabulary
    )


def test_a_line_before_a_json_vocabulary_is_named(program):
    vocabulary = program.file("v", '```json\n["<pad>", "a"]\n```\n')
    assert "line 1 comes before" in program.error(
        "ctc", "decode", "-", "--vocab", vocabulary, input="3,1\n1,4\n"
    )
