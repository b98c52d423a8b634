"""A person at the desk, with a browser that runs no scripts."""

import ssl

import httpx2
from bs4 import BeautifulSoup

from tests.router.server.serving import until

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Page:
    def __init__(self, reply):
        self.reply, self.status, self.path = reply, reply.status_code, reply.url.path
        self.soup = BeautifulSoup(reply.text, "html.parser")
        self.text = " ".join(self.soup.get_text().split())

    def form(self, act):
        """The form that does this, or that goes to this address."""
        field = self.soup.select_one(f"[name=act][value='{act}']")
        return field.parent if field else self.soup.select_one(f"form[action^='{act}']")


class Person:
    def __init__(self, server, signed_in=True):
        self.http = httpx2.Client(
            base_url=server.url, follow_redirects=True, verify=TLS, timeout=60
        )
        if signed_in:
            self.http.get(server.link)

    def get(self, path):
        return Page(self.http.get(path))

    def send(self, page, act, files=None, headers=None, **typed):
        form = page.form(act)
        given = form.select("[type=hidden], [checked]")
        data = {each["name"]: each["value"] for each in given} | typed
        return Page(self.http.post(form["action"], data=data, files=files, headers=headers))

    def start(self, team, **typed):
        """The case's page, or else the form that says why there is none."""
        page = self.send(self.get("/new"), "/new", team=team, **typed)
        if page.path.startswith("/uploads/"):
            until(lambda: self.http.get(f"{page.path}/live").status_code == 204)
            return self.get(page.path)
        return page

    def settled(self, page):
        assert page.status == 200, page.text
        until(lambda: self.http.get(f"{page.path}/live").status_code == 204)
        later = self.get(page.path)
        return later if later.path == page.path else self.settled(later)
