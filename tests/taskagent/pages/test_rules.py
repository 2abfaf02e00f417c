from approvals.models import Rule

RULE = {"name": "Small", "tool": "pay", "condition": "args.amount < 9", "effect": "allow", "risk": "low", "enabled": 1}


def test_operators_look_and_only_admins_change(as_operator, shuts_out, django_assert_num_queries):
    pk = Rule.objects.first().pk
    with django_assert_num_queries(5):
        assert "Reads pass" in as_operator.get("/rules").text
    assert {as_operator.post(url).status_code for url in ("/rules/new", f"/rules/{pk}", f"/rules/{pk}/change")} == {403}
    assert shuts_out("/rules")


def test_a_rules_life(as_admin, ask):
    as_admin.post("/rules/new", RULE)
    url = f"/rules/{Rule.objects.first().pk}"
    assert ask().action.status == "approved"
    as_admin.post(f"{url}/change", {"change": "off"})
    assert ask().action.status == "pending"
    as_admin.post(url, RULE | {"name": "Renamed"})
    as_admin.post(f"{url}/change", {"change": "down"})
    assert Rule.objects.all()[1].name == "Renamed"
    assert "Renamed</h2>" not in as_admin.post(f"{url}/change", {"change": "delete"}, follow=True).text


def test_mistakes_are_explained(as_admin):
    assert "not valid CEL" in as_admin.post("/rules/new", RULE | {"condition": "args <"}).text
    url = f"/rules/{Rule.objects.first().pk}/change"
    assert "but not deleted" in as_admin.post(url, {"change": "delete"}, follow=True).text
    assert as_admin.post(url, {"change": "sideways"}).status_code == 400
