from django.urls import reverse

from taskagent.tools.models import Connection


def test_admins_are_led_to_the_checklist_at_no_lasting_cost(as_admin, as_operator, django_assert_max_num_queries):
    link = f'href="{reverse("checklist")}"'
    assert link in as_admin.get("/pause").text
    with django_assert_max_num_queries(4):
        assert link in as_admin.get("/pause").text
    assert link not in as_operator.get("/pause").text


def test_the_demo_has_no_checklist(as_admin):
    Connection.objects.create(kind="mailbox", name="demo")
    assert "Get started" not in as_admin.get("/pause").text
