from approvals.models.action import Action, Decision, Revision
from approvals.models.audit import AuditEntry, AuditHead
from approvals.models.policy import Policy, Risk
from approvals.models.rule import Dismissal, Effect, Rule, RuleVersion, ToolAlias
from approvals.models.switches import Override, Pause

__all__ = [
    "Action",
    "AuditEntry",
    "AuditHead",
    "Decision",
    "Dismissal",
    "Effect",
    "Override",
    "Pause",
    "Policy",
    "Revision",
    "Risk",
    "Rule",
    "RuleVersion",
    "ToolAlias",
]
