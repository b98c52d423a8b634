"""The pages about accounts under axe, on a desk's screen and on a phone's."""

from router.accounts import Accounts
from tests.router.accounts.signing_in import PASSWORD, audit_desk
from tests.router.desk.test_accessibility import faults


def test_the_pages_about_accounts(open_desk, browser, tmp_path):
    name = "someone.with.a.very.long.name@lending.example.com"
    Accounts().add(name, "admin", password=PASSWORD)
    Accounts().add_token(name, "Reports")
    server = audit_desk(open_desk, tmp_path)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url + server.path)
        found = faults(page)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"**{server.path}")
        for path in ("/account", "/admin/users", "/admin/log?since=soon"):
            page.goto(server.url + path)
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            found += faults(page)
    assert found == []
