"""Labels as an ELAN file."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from recordings.recording import Label

log = logging.getLogger(__name__)

# ELAN drops this comment when it saves, so a file that someone has worked on is never replaced.
OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- Written by turncue convert. -->\n'

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def elan_text(labels: Iterable[Label], video_start_s: float = 0.0, video: Path | None = None) -> str:
    """ELAN's times count from `video_start_s` of the recording, and what ends before that is left out."""
    from pympi.Elan import Eaf

    document = Eaf(author="turncue")
    document.remove_tier("default")
    if video:
        kind = "audio/x-wav" if video.suffix.lower() == ".wav" else "video/*"
        document.add_linked_file(video.absolute().as_uri(), mimetype=kind)
    # Annotations on one tier may not overlap, so one that would goes on a further tier.
    lane_ends_ms: dict[tuple[str, str], list[int]] = defaultdict(list)
    names: dict[tuple[str, str, int], str] = {}
    early = 0
    for tier, start_s, end_s, text, wearer in sorted(labels):
        if end_s < video_start_s:
            early += 1
            continue
        start_ms = max(round((start_s - video_start_s) * 1000), 0)
        end_ms = max(round((end_s - video_start_s) * 1000), start_ms + 1)
        ends_ms = lane_ends_ms[tier, wearer]
        lane = next((lane for lane, busy_ms in enumerate(ends_ms) if busy_ms <= start_ms), len(ends_ms))
        ends_ms[lane : lane + 1] = [end_ms]
        if (tier, wearer, lane) not in names:
            name, copy = _xml(tier), 1
            while name in document.tiers:
                name = f"{_xml(tier)} {(copy := copy + 1)}"
            names[tier, wearer, lane] = name
            document.add_tier(name, part=_xml(wearer) or None)
        document.add_annotation(names[tier, wearer, lane], start_ms, end_ms, _xml(text))
    if early:
        log.warning("%d annotations end before --video-start (%g s), and are left out.", early, video_start_s)
    with TemporaryDirectory() as folder:  # the library writes only to a path
        path = Path(folder, "events.eaf")
        document.to_file(str(path))
        return OPENING + path.read_text(encoding="utf-8").partition("?>")[2].lstrip()


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
