"""Measures a tool that wattrig is compared with. Prints JSON, with times in ns.

loadgen local|grpc SCENARIO SECONDS RATE DEVICE_NS BYTES [trace]
tcp SECONDS DEVICE_NS BYTES
tflite SECONDS LIBRARY MODEL

`loadgen` and `tcp` query a device that only sleeps for DEVICE_NS. It is in this process
(local), or behind gRPC or TCP. BYTES is a sample's size. RATE is queries per second:
Server sends that rate. SingleStream and Offline plan their sample count from it.
`trace` turns on LoadGen's trace log. LIBRARY is the path of TFLite's C library.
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

# Sends one query, waits for the answer, and returns the device time in ns.
SendQuery = Callable[[], int]
Results = dict[str, float]

LATENCY_BOUND_NS = 15_000_000  # In Server, a query should be answered in this time.
WARM_UP_S = 0.5
DEVICE_TIME_BYTES = 8  # The size of a reply, which holds only the device time.


def run_stick(device_ns: int) -> int:
    """Sleeps in place of a USB accelerator, and returns the time that it slept."""
    if device_ns == 0:
        return 0
    began = time.perf_counter_ns()
    time.sleep(device_ns / 1e9)
    return time.perf_counter_ns() - began


def serve_grpc(port_pipe: Connection, device_ns: int) -> None:
    def infer(_request: bytes, _context: object) -> bytes:
        return run_stick(device_ns).to_bytes(DEVICE_TIME_BYTES)

    methods = {"Infer": grpc.unary_unary_rpc_method_handler(infer)}
    service = grpc.method_handlers_generic_handler("Stick", methods)
    server = grpc.server(ThreadPoolExecutor(max_workers=1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    port_pipe.send(port)
    server.wait_for_termination()


def serve_tcp(port_pipe: Connection, device_ns: int, size: int) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    port_pipe.send(listener.getsockname()[1])
    stream = with_nodelay(listener.accept()[0])
    while stream.recv(size, socket.MSG_WAITALL):
        stream.sendall(run_stick(device_ns).to_bytes(DEVICE_TIME_BYTES))


def with_nodelay(stream: socket.socket) -> socket.socket:
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return stream


def spawn(serve: Callable[..., None], *arguments: int) -> int:
    """Runs the server in another process, and returns its port."""
    parent_end, child_end = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    context.Process(target=serve, args=(child_end, *arguments)).start()
    return int(parent_end.recv())


def connect_grpc(device_ns: int, size: int) -> SendQuery:
    address, sample = f"127.0.0.1:{spawn(serve_grpc, device_ns)}", os.urandom(size)
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", False)])
    infer = channel.unary_unary("/Stick/Infer")
    return lambda: int.from_bytes(infer(sample))


def connect_tcp(device_ns: int, size: int) -> SendQuery:
    address, sample = ("127.0.0.1", spawn(serve_tcp, device_ns, size)), os.urandom(size)
    stream = with_nodelay(socket.create_connection(address))

    def send() -> int:
        stream.sendall(sample)
        return int.from_bytes(stream.recv(DEVICE_TIME_BYTES, socket.MSG_WAITALL))

    return send


def time_overhead(send: SendQuery) -> int:
    began = time.perf_counter_ns()
    device_ns = send()
    return time.perf_counter_ns() - began - device_ns


def time_overheads(send: SendQuery, seconds: float) -> list[int]:
    end, times = time.monotonic() + seconds, []
    while time.monotonic() < end:
        times.append(time_overhead(send))
    return times


def settings_for(scenario: str, seconds: float, rate: float) -> Any:
    settings = loadgen.TestSettings()
    settings.scenario = getattr(loadgen.TestScenario, scenario)
    settings.min_duration_ms = round(seconds * 1000)
    settings.single_stream_expected_latency_ns = 1e9 / rate
    settings.offline_expected_qps = settings.server_target_qps = rate
    settings.server_target_latency_ns = LATENCY_BOUND_NS
    return settings


def run_loadgen(send: SendQuery, settings: Any, traced: bool) -> Results:
    times: list[int] = []
    is_single_stream = settings.scenario == loadgen.TestScenario.SingleStream
    run = (lambda: times.append(time_overhead(send))) if is_single_stream else send

    def issue(query: list[Any]) -> None:
        for sample in query:
            run()  # The response is empty: its data's address and size are 0.
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample.id, 0, 0)])

    with tempfile.TemporaryDirectory() as folder:
        logs = loadgen.LogSettings()
        logs.log_output.outdir, logs.enable_trace = folder, traced
        system = loadgen.ConstructSUT(issue, lambda: None)  # Flushing does nothing.
        # A data set of 32 samples, all in memory. Loading and unloading do nothing.
        samples = loadgen.ConstructQSL(32, 32, lambda _: None, lambda _: None)
        loadgen.StartTestWithLogSettings(system, samples, settings, logs)
        results = read_log(Path(folder, "mlperf_log_detail.txt"))
        peak_memory_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        results["peak_bytes"] = 1024 * peak_memory_kib
        if traced:
            # issue_start_ns is issue time minus due time. The trace is not valid JSON.
            trace = Path(folder, "mlperf_log_trace.json").read_text()
            delays_ns = re.findall(r'"issue_start_ns":(\d+)', trace)
            results["late"] = median(map(int, delays_ns))  # The delay in issuing.
    return results | ({"overhead": median(times)} if times else {})


def read_log(detail: Path) -> Results:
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


def time_tflite(seconds: float, library: str, model: str) -> Results:
    """Returns the median and shortest call time of TFLite's C API, with XNNPACK."""
    tflite = ctypes.CDLL(library)

    def call(name: str, *arguments: object, returns: Any = ctypes.c_void_p) -> Any:
        function = getattr(tflite, f"TfLite{name}")
        function.restype = returns
        result = function(*arguments)
        return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result

    options = call("InterpreterOptionsCreate")
    call("InterpreterOptionsSetNumThreads", options, 1, returns=None)
    delegate = call("XNNPackDelegateCreate", None)  # With the default options.
    call("InterpreterOptionsAddDelegate", options, delegate, returns=None)
    loaded_model = call("ModelCreateFromFile", model.encode())
    interpreter = call("InterpreterCreate", loaded_model, options)
    statuses = {call("InterpreterAllocateTensors", interpreter, returns=ctypes.c_int)}
    tensor = call("InterpreterGetInputTensor", interpreter, 0)
    size = call("TensorByteSize", tensor, returns=ctypes.c_size_t)
    sample, invoke = os.urandom(size), tflite.TfLiteInterpreterInvoke

    def time_calls(seconds: float) -> list[int]:
        end, times = time.monotonic() + seconds, []
        while time.monotonic() < end:
            byte_count = ctypes.c_size_t(size)
            call("TensorCopyFromBuffer", tensor, sample, byte_count, returns=None)
            began = time.perf_counter_ns()
            statuses.add(invoke(interpreter))
            times.append(time.perf_counter_ns() - began)
        return times

    time_calls(WARM_UP_S)
    times = time_calls(seconds)
    if statuses != {0}:  # 0 is success.
        raise RuntimeError(f"TFLite cannot run {model}")
    return {"device": median(times), "fastest": min(times)}


def measure(words: list[str]) -> Results:
    match words:
        case ["loadgen", via, scenario, seconds, rate, device_ns, size, *traced]:
            ns, is_grpc = int(device_ns), via == "grpc"
            send = connect_grpc(ns, int(size)) if is_grpc else lambda: run_stick(ns)
            if is_grpc:
                time_overheads(send, WARM_UP_S)
            settings = settings_for(scenario, float(seconds), float(rate))
            return run_loadgen(send, settings, bool(traced))
        case ["tcp", seconds, device_ns, size]:
            send = connect_tcp(int(device_ns), int(size))
            time_overheads(send, WARM_UP_S)
            return {"overhead": median(time_overheads(send, float(seconds)))}
        case ["tflite", seconds, library, model]:
            return time_tflite(float(seconds), library, model)
    raise SystemExit(__doc__)


if __name__ == "__main__":
    try:
        print(json.dumps(measure(sys.argv[1:])), flush=True)
    finally:
        for child in multiprocessing.active_children():
            child.kill()
    # LoadGen's threads can crash an interpreter that shuts down in the usual way.
    os._exit(0)
