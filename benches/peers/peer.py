"""The tools that wattrig is compared with. Each command prints JSON, with times in nanoseconds.

loadgen local|grpc SCENARIO SECONDS RATE DEVICE_NS BYTES [trace]
tcp SECONDS DEVICE_NS BYTES
tflite SECONDS LIBRARY MODEL

RATE is queries per second, DEVICE_NS is one call's time, and BYTES is a sample's size.
`trace` turns on LoadGen's trace log, which shows how late each query was issued.
"""

import ctypes
import json
import multiprocessing
import os
import re
import resource
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import grpc
import mlperf_loadgen as loadgen

# Sends one query and waits. It returns the time that the device says it took.
Ask = Callable[[], int]
Values = dict[str, float]

LATENCY_BOUND_NS = 15_000_000
WARM_UP_S = 0.5
DEVICE_TIME_BYTES = 8  # The size of a reply, which holds only the device time.


def stick(device_ns: int) -> int:
    """Simulates a USB accelerator: sleeps, and returns the time that it slept."""
    if device_ns == 0:
        return 0
    began = time.perf_counter_ns()
    time.sleep(device_ns / 1e9)
    return time.perf_counter_ns() - began


def grpc_host(port_pipe: Connection, device_ns: int) -> None:
    def infer(_request: bytes, _context: object) -> bytes:
        return stick(device_ns).to_bytes(DEVICE_TIME_BYTES)

    methods = {"Infer": grpc.unary_unary_rpc_method_handler(infer)}
    service = grpc.method_handlers_generic_handler("Stick", methods)
    server = grpc.server(ThreadPoolExecutor(max_workers=1), [service])
    number = server.add_insecure_port("127.0.0.1:0")
    server.start()
    port_pipe.send(number)
    server.wait_for_termination()


def tcp_host(port_pipe: Connection, device_ns: int, size: int) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    port_pipe.send(listener.getsockname()[1])
    stream = with_nodelay(listener.accept()[0])
    while stream.recv(size, socket.MSG_WAITALL):
        stream.sendall(stick(device_ns).to_bytes(DEVICE_TIME_BYTES))


def with_nodelay(stream: socket.socket) -> socket.socket:
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return stream


def start(host: Callable[..., None], *arguments: int) -> int:
    """Runs the host in another process, and returns its port."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(
        target=host, args=(theirs, *arguments)
    ).start()
    return int(ours.recv())


def over_grpc(device_ns: int, size: int) -> Ask:
    address, sample = f"127.0.0.1:{start(grpc_host, device_ns)}", os.urandom(size)
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", False)])
    infer = channel.unary_unary("/Stick/Infer")
    return lambda: int.from_bytes(infer(sample))


def over_tcp(device_ns: int, size: int) -> Ask:
    address, sample = ("127.0.0.1", start(tcp_host, device_ns, size)), os.urandom(size)
    stream = with_nodelay(socket.create_connection(address))

    def ask() -> int:
        stream.sendall(sample)
        return int.from_bytes(stream.recv(DEVICE_TIME_BYTES, socket.MSG_WAITALL))

    return ask


def overhead(ask: Ask) -> int:
    began = time.perf_counter_ns()
    at_device = ask()
    return time.perf_counter_ns() - began - at_device


def overheads(ask: Ask, seconds: float) -> list[int]:
    end, seen = time.monotonic() + seconds, []
    while time.monotonic() < end:
        seen.append(overhead(ask))
    return seen


def settings_for(scenario: str, seconds: float, rate: float) -> Any:
    settings = loadgen.TestSettings()
    settings.scenario = getattr(loadgen.TestScenario, scenario)
    settings.min_duration_ms = round(seconds * 1000)
    settings.single_stream_expected_latency_ns = 1e9 / rate
    settings.offline_expected_qps = settings.server_target_qps = rate
    settings.server_target_latency_ns = LATENCY_BOUND_NS
    return settings


def under_loadgen(ask: Ask, settings: Any, traced: bool) -> Values:
    seen: list[int] = []
    one_at_a_time = settings.scenario == loadgen.TestScenario.SingleStream
    run = (lambda: seen.append(overhead(ask))) if one_at_a_time else ask

    def issue(query: list[Any]) -> None:
        for sample in query:
            run()
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample.id, 0, 0)])

    with tempfile.TemporaryDirectory() as folder:
        logs = loadgen.LogSettings()
        logs.log_output.outdir, logs.enable_trace = folder, traced
        system = loadgen.ConstructSUT(issue, lambda: None)
        # A data set of 32 samples, all in memory. Loading and unloading do nothing.
        samples = loadgen.ConstructQSL(32, 32, lambda _: None, lambda _: None)
        loadgen.StartTestWithLogSettings(system, samples, settings, logs)
        values = read_log(Path(folder, "mlperf_log_detail.txt"))
        values["peak_bytes"] = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if traced:
            # issue_start_ns is how late a query was issued. The trace is not valid JSON.
            trace = Path(folder, "mlperf_log_trace.json").read_text()
            values["late"] = median(
                map(int, re.findall(r'"issue_start_ns":(\d+)', trace))
            )
    return values | ({"overhead": median(seen)} if seen else {})


def read_log(detail: Path) -> Values:
    lines = (
        json.loads(line.removeprefix(":::MLLOG"))
        for line in detail.read_text().splitlines()
    )
    log = {line["key"]: line["value"] for line in lines}
    return {
        "valid": float(log["result_validity"] == "VALID"),
        "queries": log["result_query_count"],
        "latency": log["result_50.00_percentile_latency_ns"],
        "offline_rate": log.get("result_samples_per_second", 0),
    }


def bare_tflite(seconds: float, library: str, model: str) -> Values:
    """TFLite's C API, called in a loop on one thread, with XNNPACK."""
    tflite = ctypes.CDLL(library)

    def call(name: str, *arguments: object, returns: Any = ctypes.c_void_p) -> Any:
        function = getattr(tflite, f"TfLite{name}")
        function.restype = returns
        result = function(*arguments)
        return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result

    options = call("InterpreterOptionsCreate")
    call("InterpreterOptionsSetNumThreads", options, 1, returns=None)
    delegate = call("XNNPackDelegateCreate", None)
    call("InterpreterOptionsAddDelegate", options, delegate, returns=None)
    runner = call(
        "InterpreterCreate", call("ModelCreateFromFile", model.encode()), options
    )
    statuses = {call("InterpreterAllocateTensors", runner, returns=ctypes.c_int)}
    tensor = call("InterpreterGetInputTensor", runner, 0)
    size = call("TensorByteSize", tensor, returns=ctypes.c_size_t)
    sample, invoke = os.urandom(size), tflite.TfLiteInterpreterInvoke

    def times(seconds: float) -> list[int]:
        end, seen = time.monotonic() + seconds, []
        while time.monotonic() < end:
            call(
                "TensorCopyFromBuffer",
                tensor,
                sample,
                ctypes.c_size_t(size),
                returns=None,
            )
            began = time.perf_counter_ns()
            statuses.add(invoke(runner))
            seen.append(time.perf_counter_ns() - began)
        return seen

    times(WARM_UP_S)
    seen = times(seconds)
    if statuses != {0}:
        raise RuntimeError(f"TFLite cannot run {model}")
    return {"device": median(seen), "fastest": min(seen)}


def measure(words: list[str]) -> Values:
    match words:
        case ["loadgen", link, scenario, seconds, rate, device_ns, size, *traced]:
            wait = int(device_ns)
            ask = over_grpc(wait, int(size)) if link == "grpc" else lambda: stick(wait)
            if link == "grpc":
                overheads(ask, WARM_UP_S)
            settings = settings_for(scenario, float(seconds), float(rate))
            return under_loadgen(ask, settings, bool(traced))
        case ["tcp", seconds, device_ns, size]:
            ask = over_tcp(int(device_ns), int(size))
            overheads(ask, WARM_UP_S)
            return {"overhead": median(overheads(ask, float(seconds)))}
        case ["tflite", seconds, library, model]:
            return bare_tflite(float(seconds), library, model)
    raise SystemExit(__doc__)


if __name__ == "__main__":
    try:
        print(json.dumps(measure(sys.argv[1:])), flush=True)
    finally:
        for child in multiprocessing.active_children():
            child.kill()
    # LoadGen's threads can crash an interpreter that shuts down in the usual way.
    os._exit(0)
