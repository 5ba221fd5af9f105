import pytest
from starlette.responses import RedirectResponse
from starlette.testclient import TestClient

from covaudit.dashboard.guard import SigninRedirect

SITE = "https://covaudit.example"


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        (f"{SITE}/track?series=a%26b+c&level=0.9", f"{SITE}/track?series=a%26b+c&level=0.9"),
        ("https://other.example//other.example/x", f"{SITE}/other.example/x"),
        ("", "/"),
    ],
)
def test_signing_in_leads_back_once_and_only_to_this_site(left, expected):
    async def home(scope, receive, send):
        await RedirectResponse("/")(scope, receive, send)

    client = TestClient(SigninRedirect(home, SITE), SITE, follow_redirects=False)
    client.get("/auth/login", headers={"Referer": left})
    assert [client.get("/oauth2callback").headers["location"] for _ in range(2)] == [expected, "/"]
