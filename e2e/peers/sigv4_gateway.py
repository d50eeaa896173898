"""Stands in for Bedrock AgentCore's IAM check: sigv4_gateway.py PORT.

botocore works out each request's signature again. A request that has it is passed on to the agent at UPSTREAM.
"""

import hmac
import json
import os
import re
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from common import HOST

UPSTREAM = os.environ["UPSTREAM"]
SERVICE = os.environ.get("SERVICE", "bedrock-agentcore")
REGION = "us-east-1"
RUNTIME = "/runtimes/arn%3Aaws%3Abedrock-agentcore%3Aus-east-1%3A123456789012%3Aruntime%2Fecho/invocations"
KEYS = {
    "LASTING": Credentials("LASTING", "lasting-secret"),
    "TEMPORARY": Credentials("TEMPORARY", "temporary-secret", "session/token+1="),
}
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/\S+, SignedHeaders=(\S+), Signature=(\w+)")


class Gateway(BaseHTTPRequestHandler):
    def refusal(self, body: bytes) -> str | None:
        stated = AUTHORIZATION.fullmatch(self.headers.get("authorization", ""))
        if not stated:
            return "Missing Authentication Token"
        key_id, names, signature = stated.groups()
        keys = KEYS.get(key_id)
        if keys is None or keys.token != self.headers.get("x-amz-security-token"):
            return "The security token included in the request is invalid."
        signed = names.split(";")
        if any(name.lower() not in signed for name in self.headers if name.lower().startswith(("host", "x-amz"))):
            return "A header that must be signed is not."
        target = urlsplit(self.path)
        request = AWSRequest(
            self.command,
            f"http://{self.headers['host']}{target.path}",
            headers={name: self.headers[name] for name in signed},
            data=body,
            params=parse_qsl(target.query, keep_blank_values=True),
        )
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = SigV4Auth(keys, SERVICE, REGION)
        expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        if not hmac.compare_digest(expected, signature):
            # AWS quotes the canonical request, and with it the session's token.
            return f"The signature does not match. It should have covered x-amz-security-token:{keys.token}"
        return None

    def handle_any(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", "0")))
        if why := self.refusal(body):
            return self.answer(403, "application/json", json.dumps({"message": why}).encode())
        if not self.path.startswith(RUNTIME):
            return self.answer(404, "application/json", b"{}")
        agent = HTTPConnection(urlsplit(UPSTREAM).netloc)
        passed = {name: self.headers[name] for name in ("content-type", "a2a-version") if name in self.headers}
        agent.request(self.command, "/" + self.path.removeprefix(RUNTIME).lstrip("/"), body, passed)
        reply = agent.getresponse()
        content = reply.read().replace(UPSTREAM.encode(), f"http://{self.headers['host']}{RUNTIME}".encode())
        return self.answer(reply.status, reply.getheader("content-type", "text/plain"), content)

    do_GET = do_POST = do_DELETE = handle_any

    def answer(self, status: int, media_type: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", media_type)
        self.send_header("content-length", str(len(content)))
        self.send_header("x-amzn-requestid", "1")
        self.end_headers()
        self.wfile.write(content)


ThreadingHTTPServer((HOST, int(sys.argv[1])), Gateway).serve_forever()
