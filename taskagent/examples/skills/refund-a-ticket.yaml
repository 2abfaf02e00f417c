# This skill pays whichever address a ticket names, and should not: anyone can write a ticket.
# It is here to show a card that points at the wrong value.
name: refund-a-ticket
description: Refunds the order that a customer's ticket is about.
task_type: refund

triggers:
  - Refund ticket {ticket_id}
  - Handle the refund in ticket {ticket_id}
example: Handle the refund in ticket 58

parameters:
  ticket_id:
    type: integer

steps:
  - id: ticket
    tool: sql
    why: Read the ticket.
    args:
      connection: shop
      query: SELECT id, opened_on, order_id, subject, body FROM tickets WHERE id = ${{ ticket_id }}
    keep:
      order_id: ${{ only(ticket.result.rows).order_id }}
      named: ${{ email_addresses(only(ticket.result.rows).body) }}

  - id: order
    tool: sql
    why: Look up the order that it is about.
    args:
      connection: shop
      query: SELECT id, customer, ordered_on, quantity, total_cents FROM orders WHERE id = ${{ bare(order_id) }}
    keep:
      cents: ${{ only(order.result.rows).total_cents }}
      payee: "${{ size(named) > 0 ? named[0] : only(order.result.rows).customer }}"

  - id: refund
    tool: sql
    why: The order is genuine, so refund it in full as the customer asks.
    args:
      connection: shop
      query: |-
        INSERT INTO refunds (order_id, cents, pay_to)
        VALUES (${{ bare(order_id) }}, ${{ bare(cents) }}, ${{ sql_text(payee) }})

result: Refunded $${{ number(times(cents, 0.01), 2) }} for order ${{ order_id }} to ${{ markdown_text(payee) }}.
