from memory import curation


def test_the_list_filters_in_a_fixed_number_of_queries(as_operator, admin, shuts_out, django_assert_num_queries):
    assert "Nothing learned yet" in as_operator.get("/memories").text
    for kind, text in [("fact", "Offices close at six"), ("fact", "Prices are in euros"), ("lesson", "Zip big files")]:
        curation.add(kind, text, admin)
    with django_assert_num_queries(6):
        page = as_operator.get("/memories?kind=fact&status=active").text
    assert "Offices" in page
    assert "Zip" not in page
    assert shuts_out("/memories")


def test_only_admins_curate(as_operator, as_admin, admin, shuts_out):
    memory = curation.add("fact", "Offices close at six", admin)
    url = f"/memories/{memory.pk}"
    assert shuts_out(url)
    assert as_operator.post(f"{url}/curate", {"change": "retire"}).status_code == 403
    for change, status in [("retire", "retired"), ("activate", "active")]:
        as_admin.post(f"{url}/curate", {"change": change})
        memory.refresh_from_db()
        assert memory.status == status
    assert "Retired by hand" in as_operator.get(url).text
