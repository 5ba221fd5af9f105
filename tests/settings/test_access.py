import pytest
from serving import APPROVER_OID, sign_in_settings

from covaudit.actors import Actor, Role
from covaudit.errors import InputError
from covaudit.settings.file import read_settings


def actor_for(email, **claims):
    signed = {"sub": "7", "email": email, "email_verified": True}
    return read_settings(sign_in_settings()).access.actor(signed | claims)


def test_a_person_gets_their_highest_role():
    assert actor_for("a@regulator.example") == Actor("a@regulator.example", Role.VIEWER, True)
    assert actor_for("a@regulator.example", groups=["x", "operations"]).role is Role.OPERATOR
    assert actor_for("Approver@Utility.example", groups="operations").role is Role.APPROVER


@pytest.mark.parametrize(
    "claims",
    [
        {"groups": ["/operations"]},
        {"roles": ["Operator"]},
        {"realm_access": {"roles": ["Operator"]}},
        {"resource_access": {"covaudit": {"roles": ["Operator"]}}},
    ],
)
def test_a_group_or_role_needs_no_verified_email_and_the_log_then_has_the_id(claims):
    actor = actor_for("approver@utility.example", email_verified=None, **claims)
    assert actor == Actor("approver@utility.example [7]", Role.OPERATOR, True)


@pytest.mark.parametrize(
    ("email", "claims"),
    [
        ("other@utility.example", {}),
        ("a@notregulator.example", {}),
        ("a@regulator.example.test", {}),
        ("group:operations", {}),
        ("other@utility.example", {"groups": "not-operations"}),
        ("approver@utility.example", {"email_verified": False}),
        ("approver@utility.example", {"email_verified": "false"}),
        ("approver@utility.example", {"email_verified": None}),
        ("role:Operator", {}),
        ("other@utility.example", {"groups": ["/east/operations", {"operations": 1}]}),
        ("other@utility.example", {"groups": ["Operator"], "roles": ["operations"]}),
        ("other@utility.example", {"resource_access": {"other": {"roles": ["Operator"]}}}),
        (None, {"preferred_username": "approver@utility.example", "oid": APPROVER_OID}),
    ],
)
def test_anyone_else_gets_none(email, claims):
    assert actor_for(email, **claims) is None


@pytest.mark.parametrize(
    ("edit", "cure"),
    [
        (lambda text: text.partition("[access.oidc]")[0], r"Add \[access.oidc\]"),
        (lambda text: "[access.oidc]" + text.partition("[access.oidc]")[2], "Nobody has a role"),
        (lambda text: text.replace("127.0.0.1:9", "login.example"), "must start with https"),
        (lambda text: text.replace("client_secret_env", "client_secret"), "is not a setting"),
    ],
)
def test_settings_that_would_not_protect_are_refused(edit, cure):
    path = sign_in_settings()
    path.write_text(edit(path.read_text()))
    with pytest.raises(InputError, match=cure):
        read_settings(path)
