"""A fake of the ZeroGPU scheduler API that the `spaces` package calls, on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class FakeScheduler(ThreadingHTTPServer):
    """Allocates one GPU to an app that has sent its startup report, if the duration fits `quota_seconds`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.has_started, self.quota_seconds, self.reuses_workers = False, 120, True
        self.queue_times_out = False
        self.allocations, self.worker_pids, self.active_tokens, self.failure_count = [], [], set(), 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_api_call(self, path, query):
        if path == "/startup-report":
            self.has_started = True
            return 200, {}
        if path == "/schedule" and self.has_started:
            return self._schedule(query)
        if path == "/allow" and query["allowToken"] in self.active_tokens:
            self.worker_pids.append(int(query["pid"]))
            return 200, {}
        if path == "/release" and query["allowToken"] in self.active_tokens:
            self.active_tokens.remove(query["allowToken"])
            self.failure_count += query["fail"] == "true"
            return 200, {}
        return 404, {}

    def _schedule(self, query):
        if self.queue_times_out:
            return 200, "event: failed\n\n"
        if int(query["durationSeconds"]) > self.quota_seconds:
            return 429, {"left": self.quota_seconds, "wait": 3600}
        is_idle = self.reuses_workers and bool(self.allocations) and self.allocations[-1]["taskId"] == query["taskId"]
        self.allocations.append(query)
        self.active_tokens.add(token := f"run-{len(self.allocations)}")
        return 200, {"idle": is_idle, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": token}


class RequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        status, payload = self.server.handle_api_call(url.path, dict(parse_qsl(url.query)))
        is_event_stream = isinstance(payload, str)
        body = (payload if is_event_stream else json.dumps(payload)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_event_stream else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
