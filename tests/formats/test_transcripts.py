"""Reading of transcripts, as editors and speech recognizers save them."""

import json

import pytest

from vqlive import LabelsError
from vqlive.formats.transcripts import read_transcript

EXPECTED_CUES = [(1.0, 2.5, "Où est le café ?"), (3.0, 4.25, "Two lines,\n42")]
SRT = (
    "1\n00:00:01,000 --> 00:00:02,500\nOù est le café ?\n\n"
    "2\n00:00:03,000 --> 00:00:04,250\nTwo lines,\n42\n"
)
WEBVTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

NOTE 00:00:00.000 --> is not a cue

opening
00:01.000 --> 00:02.500 align:start position:0%
<v.loud Ann Lee><c.yellow>O&ugrave; est</c> le café ?</v>

NOTE
a comment
on two lines

cue 2/7
00:00:03.000 --> 00:00:04.250
Two lines,
42
"""
SEGMENTS = [{"start": start, "end": end, "text": f" {text}"} for start, end, text in EXPECTED_CUES]
WORDS = [("Ready", 0.0, 0.5), ("in", 0.5, 0.7), ("2014", 0.7, 1.5), ("Yes", 2.0, 2.4)]
SENTENCES = 'Ready in 2014? "Yes."'


def read_text_as_transcript(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "transcript"
    path.write_bytes(text.encode(encoding))
    return read_transcript(path).cues


def summarize_cues(cues):
    return [(cue.start_s, cue.end_s, cue.text) for cue in cues]


def list_words(cue):
    return [(cue.text[word.offset :][:2], word.start_s, word.end_s) for word in cue.words]


@pytest.mark.parametrize(
    "text",
    [
        SRT,
        WEBVTT,
        SRT.replace("\n", "\r\n"),
        SRT.replace("\n", "\r\r\n"),
        SRT.replace("\n", "\r"),
        SRT.replace("\n", "\n\n"),
        SRT.replace("\n", " \n"),
        SRT.replace("\n\n", "\n"),
        SRT.replace("1\n", "", 1).replace("\n2\n", "\n"),
        SRT.replace(" --> ", " –> ").replace("00:00:", "0:00:"),
        SRT.replace(",500", ".5 X1:10 X2:20").replace(",000", ""),
        SRT.replace("Où", '{\\an8}<font color="red">Où</font>').replace(",\n42", ",<br>42"),
        "\n".join(reversed(SRT.split("\n\n"))) + "\n\n3\n00:00:05,000 --> 00:00:06,000\n\n",
        json.dumps({"text": "", "segments": [item | {"tokens": [1, 2]} for item in SEGMENTS]}),
        json.dumps(SEGMENTS, indent=2, ensure_ascii=False),
        json.dumps(
            {"chunks": [{"timestamp": cue[:2], "text": cue[2]} for cue in EXPECTED_CUES]},
        ),
        json.dumps(
            {
                "transcription": [
                    {"offsets": {"from": 1000 * start, "to": 1000 * end}, "text": text}
                    for start, end, text in EXPECTED_CUES
                ]
            }
        ),
    ],
    ids=lambda _: "",
)
def test_read_transcript_accepts_format_variant(tmp_path, text):
    assert summarize_cues(read_text_as_transcript(tmp_path, text)) == EXPECTED_CUES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [SRT, WEBVTT], ids=["srt", "vtt"])
def test_read_transcript_detects_encoding(tmp_path, text, encoding):
    assert summarize_cues(read_text_as_transcript(tmp_path, text, encoding)) == EXPECTED_CUES


@pytest.mark.parametrize(
    "text", ["a --> b", "<unk> & <laughs>", "{braces} R&D", "from 10:30 to 11:45", "NOTE this"]
)
def test_read_transcript_keeps_text_that_resembles_syntax(tmp_path, text):
    (cue,) = read_text_as_transcript(tmp_path, f"WEBVTT\n\n00:01.000 --> 00:02.000\n{text}\n")
    assert cue.text == text


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("Only prose.\n", "contains no timed text"),
        ('{"segments": []}', "contains no timed text"),
        (SRT.replace("04,250", "0x,250"), "line 6 is not a timing"),
        (SRT.partition(" 00:00:04")[0], "line 6 is not a timing"),
        (SRT.replace("04,250", "02,250"), "line 6 ends before it starts"),
        (json.dumps(SEGMENTS)[:-9], "line 1 is not valid JSON"),
        ('[{"text": "a", "start": "soon", "end": 2}]', 'segment 1 has "soon" in place of'),
        ('[{"text": "a"}]', "segment 1 has no start or end time"),
        ("[1, 2]", "segment 1 is not an object"),
    ],
    ids=lambda value: value[:20],
)
def test_read_transcript_reports_invalid_content(tmp_path, text, expected_message):
    with pytest.raises(LabelsError, match=expected_message):
        read_text_as_transcript(tmp_path, text)


@pytest.mark.parametrize("is_nested", [True, False])
def test_read_transcript_locates_words_that_lack_punctuation(tmp_path, is_nested):
    words = [{"word": text, "start": start, "end": end} for text, start, end in WORDS]
    words[2] = {"word": "2014"}  # WhisperX gives numbers no times
    segment = {"start": 0, "end": 3, "text": SENTENCES}
    document = {"segments": [segment | {"words": words}]}
    if not is_nested:
        document = {"segments": [segment], "words": words}
    (cue,) = read_text_as_transcript(tmp_path, json.dumps(document))
    assert list_words(cue) == [("Re", 0, 0.5), ("in", 0.5, 0.7), ('"Y', 2, 2.4)]


def test_read_transcript_joins_tokens_into_words(tmp_path):
    tokens = [("[_BEG_]", 0, 0), (" Re", 0, 200), ("ady", 200, 500), (" now", 500, 900)]
    items = [{"text": text, "offsets": {"from": start, "to": end}} for text, start, end in tokens]
    segment = {"text": " Ready now", "offsets": {"from": 0, "to": 900}, "tokens": items}
    (cue,) = read_text_as_transcript(tmp_path, json.dumps({"transcription": [segment]}))
    assert list_words(cue) == [("Re", 0, 0.5), ("no", 0.5, 0.9)]


def test_read_transcript_groups_words_without_segments_into_sentences(tmp_path):
    words = [{"word": text, "start": start, "end": end} for text, start, end in WORDS]
    cues = read_text_as_transcript(tmp_path, json.dumps({"text": SENTENCES, "words": words}))
    assert summarize_cues(cues) == [(0, 1.5, "Ready in 2014?"), (2, 2.4, '"Yes."')]


def test_read_transcript_cuts_long_sentence_of_words_into_equal_cues(tmp_path):
    chunks = [{"text": " word", "timestamp": [index, index + 1]} for index in range(8)]
    cues = read_text_as_transcript(tmp_path, json.dumps({"chunks": chunks}))
    assert [(cue.start_s, cue.end_s) for cue in cues] == [(0, 4), (4, 8)]


def test_read_transcript_takes_word_times_from_webvtt_timestamps(tmp_path):
    text = "WEBVTT\n\n00:01.000 --> 00:03.000\n \nso<00:00:01.500><c> yes</c>\n"
    (cue,) = read_text_as_transcript(tmp_path, text)
    assert list_words(cue) == [("so", 1, 1.5), ("ye", 1.5, 3)]
