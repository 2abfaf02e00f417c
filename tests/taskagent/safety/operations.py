"""Every operation of the API, and who is served. All other roles are refused."""

from tests.taskagent.safety.pages import file
from tests.taskagent.safety.routes import ADMINS, ANYONE, ITS_AGENT, OPERATORS, OWNER, TOKENS, delete, get, patch, post

VIEWERS = OPERATORS | ITS_AGENT  # of the agent's tasks

OPERATIONS = [
    get("/api/v1/", ANYONE, status=404),
    get("/api/v2/tasks", ANYONE, status=404),
    get("/api/v1/docs", ANYONE),
    get("/api/v1/openapi.json", ANYONE),
    get("/api/v1/me", TOKENS),
    # Tasks
    get("/api/v1/tasks", TOKENS),
    post("/api/v1/tasks", TOKENS, {"goal": "Count the stock"}),
    post("/api/v1/uploads", TOKENS, {"file": file("Some notes")}),
    get("/api/v1/tasks/$done", VIEWERS),
    get("/api/v1/tasks/$done/events", VIEWERS),
    get("/api/v1/tasks/$done/events.jsonl", VIEWERS),
    get("/api/v1/tasks/$done/events.jsonl", VIEWERS),
    get("/api/v1/tasks/$waiting/note", VIEWERS),
    get("/api/v1/tasks/$done/files/$file", VIEWERS),
    post("/api/v1/tasks/$done/review", OPERATORS, {"accepted": True}),
    post("/api/v1/tasks/$done/reply", VIEWERS, {"message": "And last week?"}),
    post("/api/v1/tasks/$done/again", VIEWERS),
    get("/api/v1/tasks/$done/undo", OPERATORS),
    post("/api/v1/tasks/$changed/undo", OPERATORS),
    post("/api/v1/tasks/$waiting/instruct", OPERATORS, {"instruction": "Be brief"}),
    post("/api/v1/tasks/$waiting/pause", OPERATORS),
    post("/api/v1/tasks/$paused/resume", OPERATORS),
    post("/api/v1/tasks/$failed/retry", OPERATORS),
    post("/api/v1/tasks/$waiting/cancel", VIEWERS),
    post("/api/v1/tasks/$session/notes", ITS_AGENT, {"text": "Half done"}),
    post("/api/v1/tasks/$session/finish", ITS_AGENT, {"ok": False}),
    # Actions
    get("/api/v1/actions", TOKENS),
    get("/api/v1/undos", TOKENS),
    post("/api/v1/actions", TOKENS, {"key": "new", "tool": "pay", "args": {}}),
    post("/api/v1/actions", ITS_AGENT, {"key": "new", "tool": "pay", "args": {}, "task": "$session"}),
    get("/api/v1/actions/$presented.action_id", VIEWERS),
    post("/api/v1/actions/$presented.action_id/decision", OPERATORS, {"decision": "approve", "revision": 1}),
    get("/api/v1/actions/$pending.action_id/questions", VIEWERS),
    post("/api/v1/actions/$pending.action_id/questions", OPERATORS, {"text": "Why?"}),
    post("/api/v1/actions/$approved.action_id/take-back", OPERATORS),
    post("/api/v1/actions/$rejected.action_id/reopen", OPERATORS),
    post("/api/v1/actions/$approved.action_id/claim", ITS_AGENT),
    post("/api/v1/actions/$claimed.action_id/outcome", ITS_AGENT, {"ok": True}),
    post("/api/v1/actions/$step.action_id/redo", OPERATORS, {"comment": "Shorter"}),
    post("/api/v1/actions/$step.action_id/undo", OPERATORS),
    get("/api/v1/actions/$step.action_id/items", VIEWERS, status=409),  # it is no undo
    # Memories and skills
    get("/api/v1/memories", TOKENS),
    post("/api/v1/memories", ADMINS, {"kind": "fact", "text": "The shop opens at nine."}),
    get("/api/v1/memories/$fact", TOKENS),
    get("/api/v1/memories/$preference", VIEWERS),
    patch("/api/v1/memories/$fact", ADMINS, {"text": "The shop opens at ten."}),
    delete("/api/v1/memories/$fact", ADMINS),
    post("/api/v1/memories/$candidate/activate", ADMINS),
    post("/api/v1/memories/$preference/widen", ADMINS, {"everyone": True}),
    post("/api/v1/memories/$fact/retire", ADMINS),
    post("/api/v1/memories/$preference/retire", OWNER),
    get("/api/v1/recall?q=stock", TOKENS),
    post("/api/v1/learn", ADMINS),
    post("/api/v1/runs", ADMINS, {"goal": "Count", "accepted": True, "steps": [{"tool": "count", "args": {}}]}),
    post("/api/v1/skills/next", TOKENS, {"goal": "Run look-around"}, stores=False),
    # Teams
    get("/api/v1/teams", TOKENS),
    get("/api/v1/tasks/$teamwork/messages", VIEWERS),
    get("/api/v1/tasks/$teamwork/subtasks", VIEWERS),
    post("/api/v1/tasks/$begun/subtasks/$queued/reprioritise", OPERATORS, {"priority": 3}),
    post("/api/v1/tasks/$teamwork/subtasks/$broken/reassign", OPERATORS, {"to": "one"}),
]
