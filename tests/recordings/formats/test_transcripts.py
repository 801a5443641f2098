import json

import pytest

import turncue
from recordings.inputs import open_input
from turncue_base.errors import InputError

TURNS = [
    ("Ann Lee", 0.5, 2.25, "so: café or tea"),
    ("Bo", 3, 4.5, "tea & cake"),
    ("Ann Lee", 62, 63.5, "fine"),
]


def opened(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return open_input(path)


def turns(recording):
    return [(label.wearer, *label[1:4]) for label in recording.labels]


def speech_s(recording):
    return {stream.wearer: stream.read().values.sum() / 100 for stream in recording.streams}


def clock(time_s, mark="."):
    return f"00:{time_s // 60:02.0f}:{time_s % 60:06.3f}".replace(".", mark)


def cues(layout, mark="."):
    return "".join(
        layout.format(n=n, who=who, start=clock(start, mark), end=clock(end, mark), text=text)
        for n, (who, start, end, text) in enumerate(TURNS, 1)
    )


SUBTITLES = {
    "teams.vtt": "WEBVTT\n\n" + cues("9f3c/{n}-0\n{start} --> {end}\n<v {who}>{text}</v>\n\n"),
    "styled.vtt": "WEBVTT - a title\n\nSTYLE\n::cue {color: red}\n\nNOTE Bo: is late\n\n"
    + cues("{start} --> {end} align:start\n<v.loud {who}><i>{text}</i>\n\nNOTE\nchecked\n\n").replace(
        "&", "&amp;"
    ),
    "zoom.vtt": "\ufeffWEBVTT\r\n\r\n" + cues("{n}\r\n{start} --> {end}\r\n{who}: {text}\r\n\r\n"),
    "webex.vtt": "WEBVTT\n\n" + cues('{n} "{who}" (123)\n{start} --> {end}\n{text}\n\n'),
    "no hours.vtt": "WEBVTT\n\n" + cues("{start} --> {end}\n{who}: {text}\n\n").replace("00:0", "0", 2),
    "whisperx.srt": cues("{n}\n{start} --> {end}\n[{who}]: {text}\n\n", ","),
    "brackets.srt": cues("{n}\n{start} --> {end}\n[{who}] {text}\n\n", ","),
    "brackets above.srt": cues("{n}\n{start} --> {end}\n[{who}]\n{text}\n\n", ","),
    "no empty lines.srt": cues("{n}\n{start} --> {end}\n{who}: {text}\n", ","),
    "double spaced.srt": cues("{n}\n\n{start} --> {end}\n\n{who}: {text}\n\n\n\n", ","),
    "name above.srt": cues("{n}\n{start} --> {end}\n{who}:\n{text}\n\n", ","),
    "meet.srt": cues("{n}\n{start} --> {end}\n({who})\n{text}\n\n", ","),
    "meet.sbv": cues("{start},{end}\n({who})\n{text}\n\n"),
    "teams.txt": cues("{start} --> {end}\n{who}\n{text}\n"),
    "printed.txt": cues("[{start} --> {end}]  {who}: {text}\n"),
}


def segments(make):
    return [make(*turn) for turn in TURNS]


WHISPERX = segments(
    lambda who, a, b, text: (
        {"start": a, "end": b, "text": f" {text}", "speaker": who}
        | {"words": [{"word": "so", "start": a, "end": a + 0.1, "speaker": who}, {"word": "42"}]}
    )
)
LISTS = {
    "whisperx": {"word_segments": WHISPERX[0]["words"], "segments": WHISPERX, "language": "en"},
    "chime-5": segments(
        lambda who, a, b, text: (
            {"start_time": {"U01": "0:00:09", "original": clock(a)}, "words": text}
            | {"end_time": {"original": clock(b)}, "speaker": who, "session_id": "S02", "location": "kitchen"}
        )
    ),
    "chime-7": segments(
        lambda who, a, b, text: {"end_time": str(b), "start_time": str(a), "words": text, "speaker": who}
    ),
    "whisper.cpp": {
        "transcription": segments(
            lambda who, a, b, text: (
                {"timestamps": {"from": clock(a, ","), "to": clock(b, ",")}, "text": text}
                | {"offsets": {"from": int(a * 1000), "to": int(b * 1000)}, "speaker": who}
            )
        )
    },
    "transformers": {
        "chunks": segments(lambda who, a, b, text: {"timestamp": [a, b], "text": text, "speaker": who})
    },
    "assemblyai": {
        "audio_duration": 64,
        "utterances": segments(
            lambda who, a, b, text: {
                "start": int(a * 1000),
                "end": int(b * 1000),
                "text": text,
                "speaker": who,
            }
        ),
    },
    "amazon": {
        "results": {
            "speaker_labels": {"segments": [{"start_time": "0", "end_time": "1", "speaker_label": "Bo"}]},
            "audio_segments": segments(
                lambda who, a, b, text: (
                    {"start_time": str(a), "end_time": str(b), "transcript": text}
                    | {"speaker_label": who, "items": [0, 1]}
                )
            ),
        }
    },
    "teams": {
        "entries": segments(
            lambda who, a, b, text: (
                {"speakerId": "9f3c", "speakerDisplayName": who, "text": text}
                | {"startOffset": clock(a), "endOffset": clock(b)}
            )
        )
    },
    "azure": {
        "phrases": segments(
            lambda who, a, b, text: (
                {"offsetMilliseconds": a * 1000, "durationMilliseconds": (b - a) * 1000}
                | {"speaker": who, "text": text}
            )
        )
    },
    "lines": "\n".join(
        segments(
            lambda who, a, b, text: json.dumps({"offset": a, "duration": b - a, "speaker": who, "text": text})
        )
    ),
}
TABLE = "speaker,start,end,text\n" + "".join(",".join(map(str, turn)) + "\n" for turn in TURNS)
FILES = SUBTITLES | {f"{name}.json": content for name, content in LISTS.items()} | {"table.csv": TABLE}


@pytest.mark.parametrize("name", FILES)
def test_a_transcript_gives_its_words_and_who_speaks_when(tmp_path, name):
    (recording,) = opened(tmp_path / name, FILES[name])
    assert turns(recording) == TURNS
    assert speech_s(recording) == {"Ann Lee": 3.25, "Bo": 1.5}


def srt(*texts):
    return "".join(f"{n}\n{clock(n)} --> {clock(n + 1)}\n{text}\n\n" for n, text in enumerate(texts))


def test_a_transcript_that_names_nobody_is_its_files_wearers_and_noises_are_no_speech(tmp_path):
    texts = "Note: we begin", "[BLANK_AUDIO]", "the plan is this: wait", "(Laughter)", "[inaudible]", "12"
    (recording,) = opened(tmp_path / "ann.srt", srt(*texts))
    assert tuple(label.text for label in recording.labels) == texts
    assert speech_s(recording) == {"ann": 4}


@pytest.mark.parametrize(
    ("texts", "wearers"),
    [
        (["Ann: one", "and so: two", "Bo: three", "four"], ["Ann", "Ann", "Bo", "Bo"]),
        (["Ann: one", "Ann: two", "three", "Bo: four"], ["Ann", "Ann", "", "Bo"]),
        (["[SPEAKER_00]: one", "two", "[SPEAKER_01]: three"], ["SPEAKER_00", "", "SPEAKER_01"]),
        (["(speaker 0) one", "(speaker 1) two"], ["speaker 0", "speaker 1"]),
        (["- Ann: one\n- Bo: two", "Ann: so\nagenda: three"], ["Ann", "Bo", "Ann"]),
        (["<v Ann>one</v>\n<v Bo>two</v>", "three"], ["Ann", "Bo", ""]),
        (["Lee, Ann (she/her): one", "bo's phone: two"], ["Lee, Ann (she/her)", "bo's phone"]),
    ],
)
def test_each_part_of_a_cue_has_its_speaker(tmp_path, texts, wearers):
    assert [label.wearer for label in opened(tmp_path / "a.srt", srt(*texts))[0].labels] == wearers


def test_a_quote_that_whisper_never_closes_swallows_no_rows(tmp_path):
    (recording,) = opened(tmp_path / "a.tsv", 'start\tend\ttext\n0\t2140\t"Go on,\n2140\t4000\tshe said."\n')
    assert turns(recording) == [("a", 0, 2.14, '"Go on,'), ("a", 2.14, 4, 'she said."')]


def test_a_diarisers_list_says_who_speaks_when_and_other_lists_are_labels(tmp_path):
    found = {"content": [{"segment": {"start": 1, "end": 2.5}, "track": "A", "label": "S0"}]}
    assert speech_s(opened(tmp_path / "a.json", found)[0]) == {"S0": 1.5}
    assert speech_s(opened(tmp_path / "a.json", [{"start": 1, "end": 2.5, "speaker": 0}])[0]) == {"0": 1.5}
    (recording,) = opened(tmp_path / "a.json", [{"start": 1, "end": 2.5, "speaker": "Bo", "label": "nod"}])
    assert (turns(recording), recording.streams) == ([("Bo", 1, 2.5, "nod")], [])


def test_each_session_in_a_list_is_a_recording(tmp_path):
    listed = [
        {"session_id": name, "start_time": 1, "end_time": 2, "speaker": name, "words": "hi"} for name in "xy"
    ]
    found = opened(tmp_path / "a.json", listed)
    assert [(one.name[-6:], one.wearers) for one in found] == [("json#x", ["x"]), ("json#y", ["y"])]


@pytest.mark.parametrize(
    ("name", "content"), [("a.vtt", "WEBVTT\n"), ("a.json", {"text": "", "segments": []})]
)
def test_a_transcript_of_silence_has_no_labels(tmp_path, name, content):
    assert opened(tmp_path / name, content)[0].labels == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.srt", "1\n00:00:05,000 --> 00:00:04,000\nhi\n", "line 2: a label ends before"),
        ("a.srt", srt("hi") + "2\n00:00:05,000 --> soon\nhi\n", "line 6: .* not a cue's times"),
        ("a.txt", "[Ann] 10:01:02\nhello\n\n[Bo] 10:01:09\nhi\n", "not when it ends"),
        ("a.txt", "Ann  0:01\nhello\n\nSpeaker 2  0:05\nhi\n", "not when it ends"),
        ("a.srt", "just words\n", "no cues"),
        ("a.json", '[{"start": 1, "end"', "as JSON"),
        ("a.json", "[" * 100_000, "as JSON"),
        ("a.json", {"x": [1, 2]}, "no list of segments"),
        ("a.json", [{"start": 1, "end": 2}, {"start": 3}], "segment 2: '' is not a time"),
        ("a.json", {who: [{"start": 1, "end": 2}] for who in "xy"}, "several lists"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_transcript_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / name, content)


def test_a_manifest_takes_a_transcripts_speech_as_voice_activity(tmp_path):
    opened(tmp_path / "a.srt", srt("Ann: one", "Ann: two", "unknown", "Bo: three", "Bo: [laughs]"))
    assert speech_s(opened(tmp_path / "all.csv", "path\na.srt\n")[0]) == {"Ann": 2, "Bo": 1}
    (recording,) = opened(tmp_path / "one.csv", "path,wearer,tier\na.srt,p2,bo\n")
    assert recording.stream("voice", "p2").read().values[::100, 0].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        "0:0:0.500 --> 0:0:2.90\nAnn Lee\nhello\n0:0:3.0 --> 0:0:4.500\nBo\nyes\n",
        "[ 00:00:00.500 -->  00:00:02.090] A Ann Lee\n[ 00:00:03.000 -->  00:00:04.500] _ Bo\n",
        [
            {"start_time": 0.5, "end_time": 2.09, "alternatives": [{"content": "hi", "speaker": "Ann Lee"}]},
            {"start_time": 3, "end_time": 4.5, "alternatives": [{"content": "yes", "speaker": "Bo"}]},
        ],
        {
            "monologues": [
                {
                    "speaker": "Ann Lee",
                    "elements": [{"value": "hi", "ts": 0.5, "end_ts": 2.09}, {"value": "."}],
                },
                {"speaker": "Bo", "elements": [{"value": "yes", "ts": 3, "end_ts": 4.5}]},
            ]
        },
    ],
    ids=["Teams unpadded", "pyannote printed", "Speechmatics", "Rev"],
)
def test_each_tools_way_gives_the_same_turns(tmp_path, content):
    (recording,) = opened(tmp_path / ("a.txt" if isinstance(content, str) else "a.json"), content)
    assert [turn[:3] for turn in turns(recording)] == [("Ann Lee", 0.5, 2.09), ("Bo", 3, 4.5)]
    assert speech_s(recording) == {"Ann Lee": pytest.approx(1.59), "Bo": 1.5}


def test_whispers_table_stays_a_transcript_with_thousands_marks(tmp_path):
    (recording,) = opened(
        tmp_path / "a.tsv", "start\tend\ttext\n1,500\t2,250\tso then\n3,000\t4,500\tyes do\n"
    )
    assert speech_s(recording) == {"a": 2.25}


@pytest.mark.parametrize(
    "content",
    [
        "Name\tStart\tDuration\tType\tDescription\nlaugh\t0:01.500\t0:01.000\tCue\t\n",
        '[{"id": 1, "label": [{"start": 1.5, "end": 2.5, "labels": ["laugh"]}]}]',
    ],
    ids=["Audition", "Label Studio"],
)
def test_a_marker_keeps_its_name(tmp_path, content):
    assert turns(opened(tmp_path / "a.txt", content)[0]) == [("", 1.5, 2.5, "laugh")]


def test_noises_in_brackets_are_not_taken_for_speakers(tmp_path):
    texts = ["[Music]", "[Applause] [Music]", "[Laughter] so it is", "[Music]"]
    written = "".join(f"{clock(n)} --> {clock(n + 1)}\n{text}\n\n" for n, text in enumerate(texts))
    assert speech_s(opened(tmp_path / "talk.vtt", written)[0]) == {"talk": 1}


SPEAKER_TABLES = {
    "whisperx's turns": ",segment,label,speaker,start,end\n"
    + cues("{n},[ {start} -->  {end}],A,{who},{start},{end}\n"),
    "one session": "session,speaker,start,end\n" + cues("s1,{who},{start},{end}\n"),
    "phases of one timeline": "session,speaker,start,end\n" + cues("phase {n},{who},{start},{end}\n"),
    "a file for each person": "file,speaker,start,end\n" + cues("{who}.wav,{who},{start},{end}\n"),
    "words as values": "start_time,stop_time,speaker,value\n" + cues("{start},{end},{who},{text}\n"),
    "boris": "Observation id,Description,Subject,Behavior,Start (s),Stop (s)\n"
    + cues("o1,a pilot,{who},speaking,{start},{end}\n"),
    "full stops": "speaker,start,end,label\n" + cues("{who},{start},{end},Speaking.\n"),
    "open quotes": "speaker,start,end,text\n" + cues('{who},{start},{end},"{text}\n'),
    "open quotes and tabs": "speaker\tstart\tend\ttext\n" + cues('{who}\t{start}\t{end}\t"{text}\n\n'),
    "texts of two lines": "speaker,start,end,text\n" + cues('{who},{start},{end},"{text}\na, b, c, d"\n'),
}


@pytest.mark.parametrize("form", SPEAKER_TABLES)
def test_a_table_of_speakers_gives_each_their_speech(tmp_path, form):
    (recording,) = opened(tmp_path / "talk.csv", SPEAKER_TABLES[form])
    assert speech_s(recording) == {"Ann Lee": 3.25, "Bo": 1.5}


@pytest.mark.parametrize("column", ["session", "Meeting ID", "recording_id", "filename"])
def test_the_meetings_in_one_table_are_not_laid_over_each_other(tmp_path, column):
    rows = "m1,ann,0.5,2\nm2,ann,1,4\nm1,bo,3,4\nm2,cy,5,5.5\n"
    first, second = opened(tmp_path / "all.csv", f"{column},speaker,start,end\n{rows}")
    assert (first.name[-2:], speech_s(first)) == ("m1", {"ann": 1.5, "bo": 1})
    assert (second.name[-2:], speech_s(second)) == ("m2", {"ann": 3, "cy": 0.5})


@pytest.mark.parametrize("header", ["seat,start,end,session", "speaker,start,end,observation"])
def test_words_that_recur_are_labels_and_not_recordings(tmp_path, header):
    (recording,) = opened(tmp_path / "a.csv", f"{header}\n1,1,2,rest\n1,3,4,task\n1,5,6,rest\n")
    assert [label.text for label in recording.labels] == ["rest", "task", "rest"]


def test_a_short_recording_has_the_unit_of_the_rest_of_its_file(tmp_path):
    rows = [("long", 1200, 4350), ("long", 4900, 9100), ("short", 100, 900)]
    utterances = [{"recording_id": name, "start": a, "end": b, "speaker": "A"} for name, a, b in rows]
    _, short = opened(tmp_path / "a.json", {"audio_duration": 10, "utterances": utterances})
    assert speech_s(short) == {"A": 0.8}


def words_said(sentence):
    return [
        {"speaker": "ann", "start": n * 0.25, "end": n * 0.25 + 0.25, "word": word}
        for n, word in enumerate(sentence.split())
    ]


@pytest.mark.parametrize("sentence", ["I was speaking to her about it", "Generally speaking yes."])
def test_speaking_is_just_a_word_in_a_short_transcript_of_words(tmp_path, sentence):
    words = words_said(sentence)
    rows = "".join("{speaker}\t{start}\t{end}\t{word}\n".format(**word) for word in words)
    (tmp_path / "a.tsv").write_text("speaker\tstart\tend\tword\n" + rows)
    (recording,) = opened(tmp_path / "a.json", {"words": words})
    assert speech_s(recording) == {"ann": len(words) / 4}
    assert turncue.summary(tmp_path / "a.tsv")["people"][0]["speech_s"] == len(words) / 4
    listed = opened(tmp_path / "list.csv", "path,label_map\na.json,\na.tsv,*=speaking\na.tsv,\n")
    assert list(map(speech_s, listed)) == [{"ann": len(words) / 4}] * 2 + [{}]


@pytest.mark.parametrize(
    ("states", "each_s", "expected_s"),
    [("speaking nodding laughing", 4, 4), ("speaking still still nod still still nod still", 0.5, 0.5)],
)
def test_speaking_is_a_state_among_labels_that_last_or_recur(tmp_path, states, each_s, expected_s):
    segments = [
        {"speaker": "ann", "start": n * each_s, "end": (n + 1) * each_s, "text": state}
        for n, state in enumerate(states.split())
    ]
    assert speech_s(opened(tmp_path / "a.json", segments)[0]) == {"ann": expected_s}
