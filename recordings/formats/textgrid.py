"""Praat TextGrid files, long and short. Empty intervals are not labels."""

from recordings.recording import Hints, Label, Recording
from recordings.source import Source, reading
from recordings.voice import annotated


def matches(source: Source) -> bool:
    return source.suffix == ".textgrid" or any('"ooTextFile' in line for line in source.head_lines[:3])


def read(source: Source, _hints: Hints) -> list[Recording]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    # The library loses the last interval of a short file that does not end in a newline.
    text = "".join(line.rstrip() + "\n" for line in source.lines() if line.strip())
    with reading(source, "a TextGrid"):
        header, rest = text.split('"TextGrid"\n', 1)
        grid = parseTextgridStr(f'{header}"TextGrid"\n\n{rest}', includeEmptyIntervals=False)
        labels = [
            Label(tier["name"], float(times[0]), float(times[-1]), mark.strip())
            for tier in grid["tiers"]
            for *times, mark in tier["entries"]
        ]
    return [annotated(source, labels, (tier["name"] for tier in grid["tiers"]))]
