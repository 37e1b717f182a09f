"""CSV files as spreadsheets save them."""

import csv
import io
from pathlib import Path

from charset_normalizer import from_bytes

from swapcli.errors import SwapError


def read_table(path: Path, columns: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    """Each row that holds anything, with its line number. The header is the first row that names all `columns`."""
    if not path.is_file():
        raise SwapError(f"{path}: no such file")
    text = str(from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise SwapError(f"{path}, line {reader.line_num}: {error}") from error
        for place, (_, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if set(columns) <= set(header):
                body = [(line, row) for line, row in rows[place + 1 :] if any(row) and row != cells]
                return [(line, dict(zip(header, row, strict=False))) for line, row in body]
    raise SwapError(f"{path}: needs a header row with the columns {', '.join(columns)}")
