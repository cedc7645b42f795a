import csv
import html
import io
import json
import string

import numpy as np
import pytest
import srt
import webvtt
from praatio import textgrid

from tofro import plot
from tofro.text import Transcript, Vocabulary

LETTERS = Vocabulary(["<pad>", "|", *string.ascii_uppercase, "'"])


def spoken(vocabulary, text, gap=2):
    """Logits that say the text, with a token every `gap` frames."""
    logits = np.zeros(
        (gap * len(labels := vocabulary.encode(text)) + gap, vocabulary.classes), np.float32
    )
    logits[:, vocabulary.blank] = 8
    logits[np.arange(len(labels)) * gap + 1, labels] = 16
    return logits


def timed(typed, said, vocabulary=LETTERS, **options):
    return Transcript(typed, vocabulary).align(spoken(vocabulary, said), 0.05, **options)


def test_every_word_is_timed_and_printed_as_typed():
    typed = "“It’s” 1984 — a Café, well-kept."
    words = timed(typed, "it's nineteen eighty four a cafe well kept").units()
    assert [word.text for word in words] == typed.split()
    assert [word.guessed for word in words] == [False, True, True, False, False, False]
    assert [(word.start, word.end) for word in words] == [
        (1, 8),
        (11, 50),
        (50, 50),
        (53, 54),
        (57, 64),
        (67, 84),
    ]


def test_a_wildcard_absorbs_speech_that_the_text_lacks():
    said = "so then one two and what else three four the end"
    whole = {word.text: word[1:3] for word in timed(said, said).units()}
    for typed, options in [
        ("* one two * three four *", {}),
        ("one two <*> three four", {"free_start": True, "free_end": True}),
    ]:
        words = [word for word in timed(typed, said, **options).units() if not word.guessed]
        assert [word[1:3] for word in words] == [
            whole[text] for text in ("one", "two", "three", "four")
        ]


def test_subwords_and_chinese():
    pieces = Vocabulary(["<blk>", "▁", "▁the", "▁c", "at", "s", "a", "t", "c", "<unk>"])
    assert pieces.encode("The cats at").tolist() == [2, 3, 4, 5, 1, 4]
    assert pieces.decode([2, 3, 4, 5, 1, 4]) == "the cats at"
    assert [word[:3] for word in timed("The cats, at", "the cats at", pieces).units()] == [
        ("The", 1, 2),
        ("cats,", 3, 8),
        ("at", 11, 12),
    ]
    chinese = timed("你好，世界。", "你好世界", Vocabulary(["<pad>", "|", *"你好世界"]))
    assert [word[:3] for word in chinese.units()] == [
        ("你", 1, 2),
        ("好，", 3, 4),
        ("世", 5, 6),
        ("界。", 7, 8),
    ]
    assert chinese.units("cue")[0].text == "你好，世界。"


def test_case_and_accents_in_any_form():
    french = Vocabulary(["<pad>", " ", "é", "t", "д"])
    assert french.encode("E\u0301Té Д").tolist() == [2, 3, 2, 1, 4]
    with pytest.raises(ValueError, match="letters are not in the vocabulary"):
        Transcript("привет мир ok", LETTERS)


def test_cues_break_at_sentences_and_stay_in_their_limits():
    said = "mr smith came in " + "and then he went on and on " * 9 + "done"
    typed = "Mr. Smith came in. " + "And then he went on and on, " * 9 + "done."
    cues = timed(typed, said).units("cue")
    assert (
        cues[0].text == "Mr. Smith came in."
        and " ".join(cue.text for cue in cues).split() == typed.split()
    )
    assert all(cue.text[-1] in ",." and (cue.end - cue.start) * 0.05 <= 7 for cue in cues)
    assert all(
        len(lines := cue.text.split("\n")) <= 2 and max(map(len, lines)) <= 42 for cue in cues
    )


def test_every_format_passes_an_outside_parser(tmp_path):
    typed = '=sum "quoted" a<b>&c --> back\\slash.\nNext line'
    result = timed(typed, "sum quoted abc backslash next line")
    words = typed.split()

    rows = list(csv.DictReader(io.StringIO(result.format("tsv")), delimiter="\t"))
    assert [row["text"].lstrip("'") for row in rows] == words and rows[0]["text"] == "'=sum"
    document = json.loads(result.format("json"))
    assert [word["text"] for word in document["words"]] == words
    assert [line["text"] for line in document["lines"]] == typed.split("\n")
    assert [
        line.split()[4] for line in result.format("ctm", recording="my talk").splitlines()
    ] == words

    cues = list(srt.parse(result.format("srt")))
    assert " ".join(cue.content for cue in cues).replace("\u2060", "").split() == words
    assert "<b>" not in cues[0].content and cues[0].start.total_seconds() == 0.05
    captions = webvtt.from_string(result.format("vtt"))
    assert html.unescape(" ".join(caption.text for caption in captions)).split() == words

    result.save(tmp_path / "x.TextGrid")
    entries = (
        textgrid.openTextgrid(tmp_path / "x.TextGrid", False, reportingMode="error")
        .getTier("words")
        .entries
    )
    assert " ".join(entry.label for entry in entries).split() == words and entries[0].start == 0.05
    assert [text.get_text() for text in plot.alignment(result, np.ones(4000), 1000).texts] == words
