from django.http import HttpRequest

from approvals.backtest import Backtest


def is_confirmed(request: HttpRequest, backtest: Backtest) -> bool:
    """A change that eases terms, or lets through what people objected to, needs the tick in rules/backtest.html."""
    return not backtest.needs_confirmation or request.POST.get("confirmation") == backtest.confirmation
