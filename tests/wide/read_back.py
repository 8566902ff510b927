"""Prints, as JSON, the rows that one real reader finds in a CSV file.

usage: read_back.py libreoffice|sqlite3|pandas|duckdb FILE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def paragraph_text(paragraph):
    text = paragraph.text or ""
    for child in paragraph:
        spaces = " " * int(child.get(TEXT + "c", 1))
        text += (spaces if child.tag == TEXT + "s" else paragraph_text(child)) + (child.tail or "")
    return text


def cell_value(cell):
    assert cell.get(TABLE + "formula") is None, "a cell became a formula"
    if cell.get(OFFICE + "value-type") == "float":
        return float(cell.get(OFFICE + "value"))
    return "\n".join(paragraph_text(paragraph) for paragraph in cell.iter(TEXT + "p"))


def libreoffice(path):
    with tempfile.TemporaryDirectory() as folder:
        profile = f"-env:UserInstallation=file://{folder}/profile"
        convert = ["--infilter=CSV:44,34,76,1,,1033,true", "--convert-to", "fods"]
        command = ["soffice", profile, "--headless", *convert, "--outdir", folder, path]
        subprocess.run(command, check=True, capture_output=True)
        sheet = ElementTree.parse(Path(folder, path).with_suffix(".fods"))
    return [
        [
            cell_value(cell)
            for cell in row
            for _ in range(int(cell.get(TABLE + "number-columns-repeated", 1)))
        ]
        for row in sheet.iter(TABLE + "table-row")
    ][1:]


def sqlite3(path):
    # Its importer takes types from the table, and turns into numbers only what reads as one.
    columns = """kind TEXT, counter TEXT, stage TEXT, transform TEXT, pass_number INT, delta REAL,
        old INT, new INT, duration INT, symbol TEXT, change INT, module TEXT, name TEXT"""
    steps = [f"CREATE TABLE t({columns})", f".import --csv --skip 1 {path} t", "SELECT * FROM t"]
    output = subprocess.check_output(["sqlite3", "-json", ":memory:", *steps])
    return [list(row.values()) for row in json.loads(output)]


def pandas(path):
    import pandas

    return json.loads(pandas.read_csv(path).to_json(orient="values"))


def duckdb(path):
    import duckdb

    return duckdb.execute("SELECT * FROM read_csv(?)", [path]).fetchall()


if __name__ == "__main__":
    readers = {reader.__name__: reader for reader in (libreoffice, sqlite3, pandas, duckdb)}
    json.dump(readers[sys.argv[1]](sys.argv[2]), sys.stdout)
