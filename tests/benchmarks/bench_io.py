"""Reading a PSA, against pandas' bare reading of the same clean file."""

import atexit
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .harness import Peer, benchmark

NAMES = ["cost_Old", "cost_New", "qaly_Old", "qaly_New", *(f"p{i}" for i in range(14))]
BLOCK = 50_000


def scratch(name):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder, name)


def write_csv(draws):
    """A block is repeated, so that writing takes little time and memory."""
    values = np.random.default_rng(1).gamma(5, 100, (len(NAMES), min(draws, BLOCK)))
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(list(values), NAMES), buffer)
    header, _, block = buffer.getvalue().to_pybytes().partition(b"\n")
    with (path := scratch("psa.csv")).open("wb") as file:
        file.writelines([header + b"\n", *[block] * max(1, draws // BLOCK)])
    return path


def pandas_seconds(draws):
    import pandas as pd

    path, start = write_csv(draws), time.process_time()
    pd.read_csv(path)
    return time.process_time() - start


def reading(path):
    import hta

    def read():
        hta.read_psa(path, people=1)

    return read


@benchmark(
    "Read and check a CSV PSA of 18 columns",
    size=1_000_000,
    unit="draws",
    peers=[Peer("pandas.read_csv, no checks", pandas_seconds)],
    larger=False,
    max_seconds=8,
    max_megabytes=800,
)
def read_csv(draws):
    return reading(write_csv(draws))


@benchmark(
    "Read and check an Excel PSA of 18 columns", size=10_000, unit="draws", larger=False, max_seconds=3
)
def read_workbook(draws):
    import xlsxwriter

    with xlsxwriter.Workbook(path := scratch("psa.xlsx"), {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(
            [NAMES, *np.random.default_rng(1).gamma(5, 100, (draws, len(NAMES))).tolist()]
        ):
            sheet.write_row(i, 0, row)
    return reading(path)
