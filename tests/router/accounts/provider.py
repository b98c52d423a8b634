"""An OpenID Connect provider on loopback, which demands all that the code flow with PKCE asks."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT, SECRET = "desk", "made-up-secret"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = self.signing_key = new_key()
        self.grants = {}
        self.userinfo = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def grant(self, url, **claims):
        """As after a sign-in at `url`: the address to which the browser is sent back."""
        asked, code = url.params, secrets.token_hex()
        assert str(url).startswith(f"{self.url}/authorize?")
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        assert asked["client_id"] == CLIENT and "openid" in asked["scope"].split()
        at = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT, "iat": at, "exp": at + 60, "nonce": asked["nonce"]}
        self.grants[code] = (asked["redirect_uri"], asked["code_challenge"], usual | claims)
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "one"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        pages = {
            "/.well-known/openid-configuration": {
                "issuer": url,
                "authorization_endpoint": f"{url}/authorize",
                "token_endpoint": f"{url}/token",
                "userinfo_endpoint": f"{url}/userinfo",
                "jwks_uri": f"{url}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
            },
            "/keys": {"keys": [self.server.key.as_dict(private=False)]},
        }
        if self.headers["authorization"] == "Bearer access":
            pages["/userinfo"] = self.server.userinfo
        self.reply(200 if self.path in pages else 404, pages.get(self.path))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        if self.headers["authorization"] != f"Basic {_base64(f'{CLIENT}:{SECRET}'.encode())}":
            return self.reply(401, {"error": "invalid_client"})
        back, challenge, claims = self.server.grants.pop(form["code"], (None, None, None))
        proof = _base64(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip("=")
        if (form["redirect_uri"], proof) != (back, challenge):
            return self.reply(400, {"error": "invalid_grant"})
        token = jwt.encode({"alg": "ES256", "kid": "one"}, claims, self.server.signing_key)
        return self.reply(
            200, {"access_token": "access", "token_type": "Bearer", "id_token": token}
        )

    def reply(self, status, body):
        self.send_response_only(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def _base64(data):
    return base64.urlsafe_b64encode(data).decode()
