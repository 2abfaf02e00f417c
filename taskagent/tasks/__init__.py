"""Tasks: the loop that carries them out, and the verbs that people apply to them.

From a goal to a tool call, in order:

    submit        stores the task, chooses its driver, recalls memories and wakes a worker
    loop          claims the task, and goes round the rest until it waits or ends
    model_driver  works out the next move, one of `moves`; so do `skills.driver` and, through `teamwork`, a team
    propose       finds out what a call would do
    present       puts it before the gate, for a `verdict`; if that is to ask, the task waits for `decide`
    clearance     asks the whole question again, of a call that has waited: may this run now?
    start         commits the intent to run it
    perform       calls the tool, which gives one of the `outcomes`
    settle        commits that outcome

Under all of them:

    journal       the task's lock and its events; `lifecycle` resumes and ends it
    lease         a worker's hold on it; `in_hand` is what that worker need not read again
    vault         credentials that enter it, and the placeholders that stand for them
    phrases       the runtime's own sentences, in a form that pages can translate; also `stock_phrases`

What the loop consults:

    guards        budgets and going in circles; `accounting` enters what a model's reply cost
    questions     what the runtime asks people, and what their answers do
    rights        what a task may use; `allowances` are what a person let it repeat
    reach         the tools, connections and requesters that bound what it is given
    remembering   what long-term memory gives a task; `working_memory` is its prompt, note and variables

Verbs, which pages and the API call:

    on a task     cancel, steer, review, reply, dispute, redo; journal_search and journal_export read it
    on an action  decide, reopen
    from outside  outside, sessions; `repeats` and `cleared_by` serve them
    on settings   agents, task_types, templates, schedules, halt
    their input   brief, uploads, comments, acceptance

Jobs beside the loop are `deadlines`, and `learning`, which turns journals into memory.
"""
