"""Times Julia calls through `ape julia serve`, beside a cold `julia -e` of the same code.

Run it on an idle machine, with Julia and bubblewrap on PATH: python timings/julia.py
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

CALLS, WORKERS = 200, 2
CASES = {
    "trivial": ("println(1 + 1)", "2\n"),
    "compiled": ("f(n) = sum(k^3 for k in 1:n); println(f(100))", "25502500\n"),
}


def cold(code, output):
    began = time.perf_counter()
    assert subprocess.check_output(["julia", "--startup-file=no", "-e", code], text=True) == output
    return time.perf_counter() - began


def served(port, code, output):
    began = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        body = json.dumps({"code": code, "timeout": 60}).encode()
        connection.request("POST", "/execute", body, {"Content-Type": "application/json"})
        assert json.load(connection.getresponse())["stdout"] == output
    return time.perf_counter() - began


def measure(port, name, case):
    baseline = median(cold(*case) for _ in range(9))
    idle = median(time.sleep(0.1) or served(port, *case) for _ in range(21))
    print(f"{name}: cold julia -e {baseline * 1000:.0f} ms")
    print(f"  on an idle server {idle * 1000:.1f} ms, {idle / baseline:.3f} of cold")
    for callers in (1, 8):
        began = time.perf_counter()
        with ThreadPoolExecutor(callers) as threads:
            list(threads.map(lambda _: served(port, *case), range(CALLS)))
        rate = CALLS / (time.perf_counter() - began)
        print(f"  {CALLS} calls, {callers} at a time: {rate:.0f}/s, {rate * baseline:.0f}x cold")


def main():
    options = f"--host 127.0.0.1 --port 0 --workers {WORKERS}"
    command = [sys.executable, "-m", "ape", "julia", "serve", *options.split()]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().split(":")[1].split(".")[0])
            print(f"{WORKERS} workers are warm after {time.perf_counter() - began:.1f} s")
            for name, case in CASES.items():
                measure(port, name, case)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
