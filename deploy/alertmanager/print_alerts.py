"""A webhook that prints each alert. It stands in for a pager while you try recallwatch out."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

ADDRESS = urlsplit("http://127.0.0.1:5001")  # as in alertmanager.yml


class Printer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for alert in message["alerts"]:
            texts = alert["annotations"]
            lines = [f"{message['receiver']}, {alert['status']}: {texts['summary']}"]
            if alert["status"] == "firing":
                lines += filter(None, map(texts.get, ("description", "advice", "page_url", "runbook_url")))
            # Names come from events, and must not steer the terminal.
            print(*("".join(filter(str.isprintable, line)) for line in lines), sep="\n  ", flush=True)
        self.send_response_only(200)
        self.end_headers()


if __name__ == "__main__":
    print(f"Waiting for alerts at {ADDRESS.geturl()}", flush=True)
    HTTPServer((ADDRESS.hostname, ADDRESS.port), Printer).serve_forever()
