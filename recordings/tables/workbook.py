"""The first sheet of an Excel workbook that holds anything, as CSV."""

import csv
import io
import warnings
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import openpyxl

from recordings import limits
from recordings.source import reading, zip_names


def as_csv(path: Path) -> bytes:
    return _convert(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _convert(path: Path, _modified_ns: int) -> bytes:
    zip_names(path)
    text = io.StringIO()
    writer = csv.writer(text)
    # The library warns of styles and extensions that it drops, and we want only the values.
    with (
        reading(path, "an Excel workbook"),
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            for row in sheet.iter_rows(values_only=True):
                writer.writerow(row)
                limits.check_size(path, text.tell())
            if text.getvalue().strip(',"\r\n'):
                break
    return text.getvalue().encode("utf-8-sig")
