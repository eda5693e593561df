#!/usr/bin/env python3
"""Send `testsift serve-workspace` a long mixed load; print its latency and its memory.

    load.py TESTSIFT [REQUESTS]

Each round changes the charger fixture in a new way, tests it, repairs an attempt, runs or cancels
a task, sends a bad frame and refreshes. Latency is the round trip as this client sees it. The run
fails if a response is wrong, or if memory after the first tenth grows by more than 256 KiB.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2] / "fixtures/spx-charger"
MAX_GROWTH_KIB = 256
POLICY = {
    "schema": "semaprax.workspace-host-policy.v1",
    "candidate_prepare": True,
    "diagnostics": True,
    "build_enabled": False,
    "git_commit": None,
    "test_policy": {"max_steps": 50_000, "max_execution_bytes": 8192, "max_report_bytes": 131_072},
}


class Client:
    def __init__(self, testsift: str, policy: str) -> None:
        command = [testsift, "serve-workspace", str(PROJECT), policy]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.requests = 0
        self.image: dict[str, str] = {}
        opened = self.call("workspace/open")
        self.image = {"image_revision": opened["image_revision"]}
        self.project = opened["project_revision"]

    def send(self, label: str, frame: str) -> Any:
        assert self.server.stdin and self.server.stdout
        start = time.perf_counter()
        os.write(self.server.stdin.fileno(), f"{frame}\n".encode())
        line = self.server.stdout.readline()
        self.seconds[label].append(time.perf_counter() - start)
        self.requests += 1
        return json.loads(line)

    def call(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": self.image | params}
        response = self.send(method, json.dumps(request))
        assert "result" in response, response
        return response["result"]["payload"]

    def usage(self) -> tuple[int, int]:
        """Anonymous KiB and open files. The kernel's dropping of code pages could hide a leak."""
        process = Path(f"/proc/{self.server.pid}")
        rows = (line.split() for line in (process / "status").read_text().splitlines())
        kib = sum(int(row[1]) for row in rows if row[0] in ("RssAnon:", "VmSwap:"))
        return kib, len(list((process / "fd").iterdir()))


def body(kind: str, value: int) -> dict[str, Any]:
    literal = {"kind": kind, "value": value}
    return {"kind": "replace_function_body", "target": "policy.backoff", "body": literal}


def named(payload: Any, key: str) -> dict[str, str]:
    return {key: payload[key]}


def play_round(client: Client, number: int) -> None:
    call = client.call
    root = named(call("candidate/open"), "candidate_revision")
    handle = call("candidate/apply-intent", **root, intent=body("i64", number))
    changed = named(handle, "candidate_revision")
    call("candidate/query", **changed)
    call("expression/catalog", **changed, target="cell.clamp")
    assert call("candidate/test-plan", **changed)["selected"]
    assert call("candidate/test", **changed)["passed"] == (number == 32)

    outcome = call("candidate/attempt", **root, intent=body("i32", number))
    attempt = named(outcome["attempt"], "attempt_revision")
    call("candidate/symbol-diagnostics", **root, target="policy.backoff")
    repair = named(call("attempt/repair-catalog", **attempt)["repairs"][0], "repair_id")
    assert call("attempt/repair-apply", **attempt, **repair) == handle

    task = named(call("candidate/test-task-start", **changed), "task_revision")
    if number % 2:
        assert call("candidate/test-task-cancel", **task)["steps_used"] == 0
    else:
        while not call("candidate/test-task-status", **task)["terminal"]:
            time.sleep(0.002)
        assert call("candidate/test-task-result", **task, offset=0, max_bytes=65_536)["complete"]
    call("candidate/discard", **changed)
    assert client.send("malformed frame", "[" * 200)["error"]["code"] == -32700
    call("workspace/refresh", expected_new_project_revision=client.project)


def print_latency(label: str, seconds: list[float]) -> None:
    cuts = statistics.quantiles(seconds, n=100)
    print(f"{label:30}{len(seconds):9}{cuts[49] * 1e3:11.3f}{cuts[98] * 1e3:9.3f}")


def main(testsift: str, requests: str = "100000") -> int:
    with tempfile.NamedTemporaryFile("w") as policy:
        print(json.dumps(POLICY), file=policy, flush=True)
        client = Client(testsift, policy.name)
    rounds, samples = 0, []
    for tenth in range(1, 11):
        while client.requests < int(requests) * tenth // 10:
            play_round(client, rounds)
            rounds += 1
        samples.append(client.usage())
    client.server.communicate()
    assert client.server.returncode == 0

    print(f"{'method':30}{'requests':>9}{'median ms':>11}{'p99 ms':>9}")
    del client.seconds["workspace/open"]
    for label, seconds in sorted(client.seconds.items()):
        print_latency(label, seconds)
    print_latency("all", [each for seconds in client.seconds.values() for each in seconds])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"server CPU: {(usage.ru_utime + usage.ru_stime) / client.requests * 1e3:.3f} ms each")
    memory, files = zip(*samples, strict=True)
    print("anonymous KiB after each tenth:", *memory)
    print("open files after each tenth:", *files)
    return int(max(memory) - memory[0] > MAX_GROWTH_KIB or len(set(files)) > 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
