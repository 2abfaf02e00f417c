from approvals.models.action import Action, Decision, Revision
from approvals.models.audit import AuditEntry, AuditHead
from approvals.models.policy import Policy, Risk
from approvals.models.rule import Effect, Rule
from approvals.models.switches import Override, Pause

__all__ = [
    "Action",
    "AuditEntry",
    "AuditHead",
    "Decision",
    "Effect",
    "Override",
    "Pause",
    "Policy",
    "Revision",
    "Risk",
    "Rule",
]
