from django.http import HttpRequest

from approvals.backtest import Backtest


def is_confirmed(request: HttpRequest, backtest: Backtest) -> bool:
    """A change that lets through what people objected to needs the tick that rules/backtest.html offers."""
    return not backtest.let_through or request.POST.get("confirmation") == backtest.confirmation
