from tests.memory.compiler.learner import read, write


def loans(*days):
    return [{"id": f"L-{day}", "due": f"2031-03-{day:02}"} for day in days]


def renewing(learner, goal, rows, *days):
    renewals = (write("renew", loan=f"L-{day}") for day in days)
    learner.teach(goal, read("loans", rows, card=goal.split()[-1]), *renewals)


def renewed(*days):
    return [("renew", {"loan": f"L-{day}"}) for day in days]


def test_where_explanations_disagree_it_abstains_until_a_run_settles_it(learner):
    renewing(learner, "Renew the latest loan of C-1", loans(14, 15, 20), 20)
    assert learner.writes("Renew the latest loan of C-2", loans=loans(13, 16, 17, 25)) == renewed(25)
    assert learner.writes("Renew the latest loan of C-2", loans=loans(13, 25, 16)) is None
    assert not learner.last.is_fault

    renewing(learner, "Renew the latest loan of C-3", loans(28, 14), 28)
    assert learner.writes("Renew the latest loan of C-2", loans=loans(13, 25, 16)) == renewed(25)


def test_one_row_teaches_nothing_about_several(learner):
    renewing(learner, "Renew the loan of C-1", loans(14), 14)
    assert learner.writes("Renew the loan of C-2", loans=loans(16)) == renewed(16)
    assert learner.writes("Renew the loan of C-2", loans=loans(16, 17)) is None


def test_a_loop_is_not_a_count(learner):
    renewing(learner, "Renew the loans of C-1", loans(14, 15), 15, 14)
    assert learner.writes("Renew the loans of C-2", loans=loans(1, 2, 20, 21, 22)) == renewed(1, 2, 20, 21, 22)
    assert learner.writes("Renew the loans of C-2", loans=[]) == []


def test_a_filter_that_every_row_passed_is_not_forgotten(learner):
    renewing(learner, "Renew all overdue loans of C-1", loans(3, 4), 3, 4)
    assert learner.writes("Renew all overdue loans of C-2", loans=loans(5, 20)) is None

    renewing(learner, "Renew all overdue loans of C-3", loans(6, 21), 6)
    assert learner.writes("Renew all overdue loans of C-2", loans=loans(5, 20)) == renewed(5)


def test_a_filter_on_a_state_takes_two_tasks(learner):
    def rows(**states):
        return [{"id": f"L-{day[1:]}", "state": state} for day, state in states.items()]

    renewing(learner, "Renew all loans of C-1", rows(d1="out", d2="back", d3="out"), 1, 3)
    assert learner.compiled() == []
    renewing(learner, "Renew all loans of C-2", rows(d4="lost", d5="out", d6="back"), 5)
    assert learner.writes("Renew all loans of C-3", loans=rows(d7="back", d8="out")) == renewed(8)


def test_a_full_page_may_not_be_everything(learner):
    for card in ("C-7", "C-8"):
        learner.teach(f"Look at {card}", read("loans", loans(1, 2, 3, 4, 5), card=card))
    renewing(learner, "Renew all loans of C-1", loans(14, 15), 14, 15)
    assert learner.writes("Renew all loans of C-2", loans=loans(6, 7, 8, 9, 10)) is None
    assert "there may be more" in learner.last.reason


def test_the_cheapest(learner):
    def offers(*prices):
        return {"offers": [{"id": f"O-{price}", "price": price} for price in prices]}

    learner.teach("Buy the cheapest T-1", read("offers", offers(9, 4, 7), title="T-1"), write("buy", offer="O-4"))
    assert learner.writes("Buy the cheapest T-2", offers=offers(3, 11, 8, 5)) == [("buy", {"offer": "O-3"})]


def test_a_list_in_the_goal_names_its_rows(learner):
    shelf = [{"id": f"B-{at}", "title": title} for at, title in enumerate(["Emma", "Moby Dick", "Ulysses"])]
    learner.teach("Move from S-1: Moby Dick", read("shelf", shelf, id="S-1"), write("move", books=["B-1"]))
    assert learner.writes("Move from S-2: Ulysses, Emma and Moby Dick", shelf=shelf) == [
        ("move", {"books": ["B-2", "B-0", "B-1"]})
    ]
    assert learner.writes("Move from S-2: Walden", shelf=shelf) is None


def test_a_time_from_a_result_is_moved(learner):
    learner.teach(
        "Postpone talk T-1 by 2 hours",
        read("talk", {"starts": "2031-03-14 10:00"}, id="T-1"),
        write("move", id="T-1", to="2031-03-14 12:00"),
    )
    assert learner.writes("Postpone talk T-2 by 20 minutes", talk={"starts": "2031-04-01 23:50"}) == [
        ("move", {"id": "T-2", "to": "2031-04-02 00:10"})
    ]


def test_each_row_can_take_several_calls(learner):
    def fine(loan):
        return {"cents": int(loan[2:]) * 10}

    def calls(day):
        loan = f"L-{day}"
        return read("fine", fine(loan), loan=loan), write("charge", cents=day * 10), write("close", loan=loan)

    learner.teach("Settle card C-1", read("loans", loans(14, 15), card="C-1"), *calls(14), *calls(15))
    assert learner.writes("Settle card C-2", loans=loans(1, 2, 3), fine=fine) == [
        *(("charge", {"cents": cents}) for cents in (10, 20, 30)),
        *(("close", {"loan": f"L-{day}"}) for day in (1, 2, 3)),
    ]


def test_things_named_in_a_row_are_a_list_of_any_length(learner):
    learner.teach("Renew L-1 and L-2", write("renew", loan="L-1"), write("renew", loan="L-2"))
    learner.teach("Bundle L-1 and L-2", write("bundle", loans=["L-1", "L-2"]))
    learner.teach("Merge L-1 and L-2", write("merge", kept="L-1", dropped="L-2"))

    assert learner.writes("Renew L-3, L-4 and L-5") == renewed(3, 4, 5)
    assert learner.writes("Bundle L-3") == [("bundle", {"loans": ["L-3"]})]
    assert learner.writes("Merge L-3 and L-4") == [("merge", {"kept": "L-3", "dropped": "L-4"})]
    assert learner.writes("Merge L-3, L-4 and L-5") is None


def test_two_results_that_always_agreed_must_go_on_agreeing(learner):
    steps = read("loan", {"desk": "D-1"}, id="L-1"), read("book", {"home": "D-1"}, loan="L-1")
    learner.teach("Send back L-1", *steps, write("send", to="D-1"))
    assert learner.writes("Send back L-2", loan={"desk": "D-2"}, book={"home": "D-2"}) == [("send", {"to": "D-2"})]
    assert learner.writes("Send back L-2", loan={"desk": "D-2"}, book={"home": "D-3"}) is None
