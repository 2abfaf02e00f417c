from approvals.models.action import Action, Decision, Revision
from approvals.models.rule import Effect, Risk, Rule

__all__ = ["Action", "Decision", "Effect", "Revision", "Risk", "Rule"]
