"""Checks the exported tables against their descriptors, and checks the trace.

The argument is a results folder. Prints the numbers of rows and queries as JSON.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import pandas

KINDS = {"integer": "i", "int": "i", "float": "f", "string": "O", "str": "O"}


def check(table, declared):
    """Checks a table against `declared`: each column's name, type and bounds."""
    assert [name for name, *_ in declared] == [
        name for name in table if name != "input_instance"
    ]
    assert len(table) > 0
    for name, kind, low, high in declared:
        column = table[name]
        assert column.dtype.kind == KINDS[kind], (name, kind, column.dtype)
        if KINDS[kind] == "O":
            assert low is None and high is None, name
        else:
            assert (column.min(), column.max()) == (low, high), name


def read(path):
    return pandas.read_csv(path, float_precision="round_trip")


def check_data_set(folder):
    """Checks each CSV file against the JSON file beside it. Returns the row count."""
    rows = 0
    for path in folder.glob("*.csv"):
        descriptor = json.loads(path.with_suffix(".json").read_text())
        assert path.stem.split("_") == [descriptor["name"], descriptor["HW_ID"]]
        declared = [
            (
                one[f"{prefix}#{number}_ID"],
                one["type"],
                *map(one["properties"].get, ["lb", "ub"]),
            )
            for key, prefix in [("hyperparams", "hp"), ("targets", "metric")]
            for number, one in enumerate(descriptor[key], 1)
        ]
        check(read(path), declared)
        rows += len(read(path))
    return rows


def check_hada(folder):
    """Checks the export `hada`. Returns the row count."""
    rows, lists = 0, defaultdict(list)
    for path in (folder / "data").glob("*.csv"):
        descriptor = json.loads((folder / "configs" / f"{path.stem}.json").read_text())
        assert path.stem.split("_") == [descriptor["name"], descriptor["HW_ID"]]
        assert descriptor["HW_price"] is None
        columns = descriptor["hyperparams"] + descriptor["targets"]
        lists[descriptor["name"]].append(columns)
        assert columns == lists[descriptor["name"]][0]
        table = read(path)
        assert (
            list(table) == [one["ID"] for one in columns]
            and not table.isna().any().any()
        )
        for one in columns:
            column = table[one["ID"]]
            assert column.dtype.kind == KINDS[one["type"]], one
            if one["type"] == "str":
                assert "LB" not in one and "UB" not in one, one
            else:
                assert column.between(one["LB"], one["UB"]).all(), one
        rows += len(table)
    return rows


def check_trace(path):
    """Checks a trace against the Trace Event Format. Returns the number of queries.

    Also checks Perfetto's rule that the spans of one thread do not overlap.
    """
    events = json.loads(path.read_text())["traceEvents"]
    named = {(one["pid"], one.get("tid")) for one in events if one["ph"] == "M"}
    ends = defaultdict(float)
    for one in events:
        assert isinstance(one["name"], str) and (one["pid"], None) in named
        if one["ph"] == "X":
            thread = (one["pid"], one["tid"])
            assert (
                thread in named and one["dur"] >= 0 and one["ts"] >= ends[thread] - 1e-4
            ), one
            ends[thread] = one["ts"] + one["dur"]
        elif one["ph"] == "C":
            assert isinstance(one["ts"], float) and isinstance(
                one["args"]["watts"], float
            )
        else:
            assert one["ph"] == "M" and one["name"] in ("process_name", "thread_name")
    assert any(one["ph"] == "C" for one in events)
    return sum(one["name"] == "query" for one in events)


folder = Path(sys.argv[1])
counts = {
    "runs": check_data_set(folder / "dataset"),
    "instances": check_data_set(folder / "export/instances"),
    "hada": check_hada(folder / "export/hada"),
    "queries": check_trace(folder / "export/trace.json"),
    "cells": len(read(folder / "export/cells.csv")),
}
print(json.dumps(counts))
