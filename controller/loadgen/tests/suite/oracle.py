"""Runs MLPerf's own LoadGen, as the reference for this crate's tests.

Standard input has a JSON list of cases. Each case is printed on one line, together with
the queries that LoadGen issued for it and LoadGen's logs.
"""

import json
import multiprocessing
import re
import struct
import sys
import tempfile
from array import array
from pathlib import Path

import mlperf_loadgen as lg

# Matches a sample in LoadGen's trace file, which cannot be parsed as a whole: it is not
# valid JSON. The groups are its id, its start in microseconds and its latency.
TRACED_SAMPLE = re.compile(
    r'"name":"Sample".*"ph":"b".*"id":(\d+),"ts":([\d.]+),.*"complete_ns":(\d+)'
)


def settings_of(case, folder):
    settings = lg.TestSettings()
    if "user_conf" in case:
        path = folder / "user.conf"
        path.write_text(case["user_conf"])
        scenario = case["settings"]["scenario"]
        case["from_config_rc"] = settings.FromConfig(str(path), case["model"], scenario)
    for name, value in case["settings"].items():
        enumeration = {"scenario": lg.TestScenario, "mode": lg.TestMode}.get(name)
        setattr(settings, name, getattr(enumeration, value) if enumeration else value)
    if "audit_config" in case:
        (folder / "audit.config").write_text(case["audit_config"])
    return settings


def run(case, folder):
    queries, events = [], []

    def issue(samples):
        queries.append([sample.index for sample in samples])
        for sample in samples:
            answer = array("B", struct.pack("<f", sample.index % 1000))
            response = lg.QuerySampleResponse(sample.id, *answer.buffer_info())
            lg.QuerySamplesComplete([response])

    def load(indices):
        events.append(["load", len(queries), list(indices)])

    sut = lg.ConstructSUT(issue, lambda: None)
    sizes = case["qsl"]["total"], case["qsl"]["performance"]
    qsl = lg.ConstructQSL(*sizes, load, lambda indices: None)
    logs = lg.LogSettings()
    logs.log_output.outdir = str(folder)
    audit = str(folder / "audit.config")
    lg.StartTestWithLogSettings(sut, qsl, settings_of(case, folder), logs, audit)
    case.update(queries=queries, events=events)


def read_logs(case, folder):
    for name in ["summary.txt", "detail.txt", "accuracy.json"]:
        case[name] = (folder / f"mlperf_log_{name}").read_text()
    # LoadGen prints the rate of a single query as nan or inf, which is not valid JSON.
    detail = re.sub(r'"value": -?(nan|inf),', '"value": null,', case["detail.txt"])
    entries = [json.loads(line.split(" ", 1)[1]) for line in detail.splitlines()]
    case["detail.txt"] = detail
    case["result"] = {entry["key"]: entry["value"] for entry in entries}
    case["errors"] = [e["value"] for e in entries if e["metadata"]["is_error"]]
    case["accuracy_log_seq_ids"] = [
        entry["seq_id"] for entry in json.loads(case["accuracy.json"])
    ]

    trace = TRACED_SAMPLE.findall((folder / "mlperf_log_trace.json").read_text())
    trace.sort(key=lambda sample: int(sample[0]))
    case["latencies_ns"] = [int(latency) for _, _, latency in trace]
    if case["settings"]["scenario"] == "Server":
        due = [round(float(microseconds) * 1000) for _, microseconds, _ in trace]
        starts = [first for _, first, _ in case["events"]]
        case["schedule_ns"] = [
            time - due[max(start for start in starts if start <= query)]
            for query, time in enumerate(due)
        ]


def record(case):
    with tempfile.TemporaryDirectory() as folder:
        run(case, Path(folder))
        read_logs(case, Path(folder))
    return case


if __name__ == "__main__":
    # LoadGen applies its built-in conf file only once, so each case gets a new process.
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for case in json.load(sys.stdin):
            # The timeout is needed because a process that crashes never answers.
            print(json.dumps(pool.apply_async(record, [case]).get(timeout=300)))
