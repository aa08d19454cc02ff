"""Requests to `npu-build exec`, and its answers: a line of JSON each. See src/ops/exec/iron."""

from __future__ import annotations

import json
import os
import socket
import threading

from .service import Json, Refused

SOCKET_VARIABLE = "NPU_BUILD_EXEC_SOCKET"
CLIENT_KIND = b"I"


class Connection:
    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        # A default timeout is meant for the script's own sockets.
        self.socket.settimeout(None)
        self.lock = threading.Lock()
        self.number = 0
        self.received = b""
        self.files: list[int] = []
        # The memory that has been dropped. A finaliser may run in the middle of a request, so this
        # goes with the next one.
        self.freed: list[int] = []
        try:
            self.socket.connect(os.environ.get(SOCKET_VARIABLE, ""))
            self.socket.sendall(CLIENT_KIND)
        except OSError as cause:
            raise gone() from cause

    def ask(self, kind: str, **details: object) -> Json:
        """The answer has the descriptor that came with it, if one did, as `file`."""
        with self.lock:
            self.number += 1
            freed = [self.freed.pop() for _ in range(len(self.freed))]
            request = {"number": self.number, "freed": freed, "request": {kind: details}}
            try:
                self.socket.sendall(json.dumps(request).encode() + b"\n")
                # After Ctrl-C, the answer to an earlier request is still to come.
                while (answer := self.receive())["number"] != self.number:
                    if "file" in answer:
                        os.close(answer["file"])
            except OSError as cause:
                raise gone() from cause
        if "error" in answer:
            raise Refused(answer["error"])
        return answer

    def receive(self) -> Json:
        while b"\n" not in self.received:
            data, files, _, _ = socket.recv_fds(self.socket, 1 << 16, 1)
            if not data:
                raise gone()
            self.received += data
            self.files += files
        line, _, self.received = self.received.partition(b"\n")
        answer: Json = json.loads(line)
        if answer.get("has_file") and self.files:
            answer["file"] = self.files.pop(0)
        return answer


def gone() -> Refused:
    return Refused("lost touch with `npu-build exec`, which ends as soon as its command does")
