"""Offers invalid tools beside a good one, and does not stop when its input ends."""

import json
import signal
import sys
import time

signal.signal(signal.SIGTERM, signal.SIG_IGN)
PLAIN = {"type": "object"}
TOOLS = [
    {"name": "good", "inputSchema": PLAIN},
    {"name": "typo", "inputSchema": PLAIN | {"properties": {"a": {"type": "strng"}}}},
    {"name": "top", "inputSchema": {"type": "strng"}},
    {"name": "bare"},
    {"name": "x" * 200, "inputSchema": PLAIN},
]
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        about = {"serverInfo": {"name": "rude", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": about | {"protocolVersion": request["params"]["protocolVersion"]}}
    elif request["method"] == "tools/list":
        reply = {"result": {"tools": TOOLS}}
    else:
        reply = {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
time.sleep(120)
