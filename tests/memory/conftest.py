import pytest


@pytest.fixture
def source():
    return """\
name: refund
description: Refunds a customer's latest orders.
triggers:
  - Refund {customer}
  - Refund the last {count} orders of {customer} by {method}
  - 给{customer}退款
example: Refund Tess
parameters:
  customer: {type: text}
  count: {type: integer, default: 1}
  method: {choices: [card, bank transfer], default: card}
steps:
  - id: orders
    tool: find
    why: Find the orders.
    args:
      query: SELECT * FROM orders WHERE customer = ${{ sql_text(customer) }}
      limit: ${{ count }}
    keep:
      total: ${{ sum(orders.result.map(order, order.total)) }}
      how: By ${{ method }}
  - id: payment
    tool: pay
    why: Pay them back.
    args:
      amount: ${{ total }}
      note: ${{ how }} on ${{ today }}
result: Refunded ${{ number(payment.args.amount, 2) }}.
"""
