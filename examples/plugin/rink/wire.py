"""A wire format: JSON over HTTP, at addresses such as jsonhttp://127.0.0.1:8000.

A GET gives the policy's metadata, and a POST of an observation gives its actions.
Run as a script, this module serves a policy for the rink in that format.
"""

import argparse
import json
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from robotrial import Client, PolicyCallError, PolicyUnavailableError


class JsonClient(Client):
    """Calls a policy server with one HTTP request for each observation."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=timeout_s)
        try:
            self.metadata = self._request("GET")
        except PolicyCallError as error:
            raise PolicyUnavailableError(f"No server answers at {url}. Start it, or check the address.") from error

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """The server's reply to a batch of observations."""
        body = json.dumps(observation, default=lambda array: array.tolist())
        reply = self._request("POST", body)
        return {"actions": np.array(reply["actions"])}

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def _request(self, method: str, body: str | None = None) -> dict[str, Any]:
        try:
            self._connection.request(method, "/", body)
            return json.load(self._connection.getresponse())
        except (OSError, HTTPException, ValueError) as error:
            self._connection.close()  # The next request connects again.
            raise PolicyCallError(f"The call to the server failed ({error}).") from error


class DampingPolicy(BaseHTTPRequestHandler):
    """Pushes each puck towards the middle, and against its motion."""

    def do_GET(self) -> None:
        """Send the metadata."""
        self._reply({"policy_class": "DampingPolicy", "supports_batched_obs": True, "reproducible": True})

    def do_POST(self) -> None:
        """Send the actions for an observation."""
        length = int(self.headers["Content-Length"])
        observation = json.loads(self.rfile.read(length))
        actions = -4 * np.array(observation["position"]) - 3 * np.array(observation["velocity"])
        self._reply({"actions": actions.tolist()})

    def log_message(self, *_: Any) -> None:
        """Log no requests."""

    def _reply(self, content: dict[str, Any]) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve a policy for the rink.")
    parser.add_argument("--port", type=int, default=8000)
    ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), DampingPolicy).serve_forever()
