from approvals.models.action import Action, Decision, Revision, Worded
from approvals.models.audit import AuditEntry, AuditHead
from approvals.models.config import ConfigChange, Configured
from approvals.models.inverse import DeclaredInverse
from approvals.models.rule import Dismissal, Effect, Override, Pause, Policy, Risk, Rule, RuleVersion, ToolAlias

__all__ = [
    "Action",
    "AuditEntry",
    "AuditHead",
    "ConfigChange",
    "Configured",
    "Decision",
    "DeclaredInverse",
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
    "Worded",
]
