name: weekly-sales-report
description: Compares the shop's latest week of sales with the week before, and emails the report with a chart.
task_type: weekly report

triggers:
  - Send the weekly sales report
  - Send the weekly sales report to {recipient}

parameters:
  recipient:
    type: email
    default: sales@example.com

steps:
  - id: week
    tool: sql
    why: Find the latest seven days of orders.
    args:
      connection: shop
      query: |-
        SELECT date(max(ordered_on), '-6 days') AS first_day, max(ordered_on) AS last_day
        FROM orders
        WHERE ordered_on <= ${{ sql_text(today) }}
    keep:
      first_day: ${{ week.result.rows[0].first_day }}
      last_day: ${{ week.result.rows[0].last_day }}
      period: ${{ format_date(first_day, '%d %b') }} to ${{ format_date(last_day, '%d %b %Y') }}

  - id: sales
    tool: sql
    why: Add up each category's sales for that week and the one before.
    args:
      connection: shop
      query: |-
        WITH fortnight AS (
          SELECT product_id, total_cents, ordered_on >= ${{ sql_text(first_day) }} AS is_latest
          FROM orders
          WHERE ordered_on BETWEEN ${{ sql_text(add_days(first_day, -7)) }} AND ${{ sql_text(last_day) }}
        )
        SELECT categories.name AS category,
               sum(is_latest) AS orders,
               sum(total_cents * is_latest) / 100.0 AS revenue,
               sum(total_cents * (1 - is_latest)) / 100.0 AS revenue_before
        FROM fortnight
        JOIN products ON products.id = fortnight.product_id
        JOIN categories ON categories.id = products.category_id
        GROUP BY categories.name
        ORDER BY revenue DESC
    keep:
      rows: ${{ sales.result.rows }}
      orders: ${{ sum(rows.map(row, row.orders)) }}
      revenue: ${{ sum(rows.map(row, row.revenue)) }}
      revenue_before: ${{ sum(rows.map(row, row.revenue_before)) }}
      trend: ${{ change(revenue, revenue_before) }}
      leader: ${{ markdown_text(rows[0].category) }} led, with ${{ percent(rows[0].revenue, revenue) }} of sales.

  - id: chart
    tool: chart
    why: Draw the two weeks side by side.
    args:
      path: chart.png
      type: bar
      title: Revenue by category, ${{ period }}
      y_label: Revenue ($)
      labels: ${{ rows.map(row, row.category) }}
      series:
        - name: This week
          values: ${{ rows.map(row, row.revenue) }}
        - name: Week before
          values: ${{ rows.map(row, row.revenue_before) }}

  - id: report
    tool: write_file
    why: Write up the figures.
    args:
      path: report.md
      content: |
        # Weekly sales report

        ${{ period }}

        Revenue was **$${{ number(revenue, 2) }}** from ${{ number(orders) }} orders, **${{ trend }}** on the week before. ${{ leader }}

        ![Revenue by category, this week and the week before](chart.png)

        | Category | Orders | Revenue | Share | Week before | Change |
        |:--|--:|--:|--:|--:|--:|
        ${{ rows.map(row, [
          markdown_text(row.category),
          number(row.orders),
          '$' + number(row.revenue, 2),
          percent(row.revenue, revenue),
          '$' + number(row.revenue_before, 2),
          change(row.revenue, row.revenue_before)
        ]).map(cells, '| ' + cells.join(' | ') + ' |').join('\n') }}
        | **Total** | **${{ number(orders) }}** | **$${{ number(revenue, 2) }}** | | **$${{ number(revenue_before, 2) }}** | **${{ trend }}** |

        The shop and its orders are made up.

  - id: email
    tool: send_email
    why: Send the report and its chart.
    args:
      to:
        - ${{ recipient }}
      cc: []
      subject: Weekly sales report, ${{ period }}
      body: |
        Hello,

        Revenue for ${{ period }} was $${{ number(revenue, 2) }} from ${{ number(orders) }} orders, ${{ trend }} on the week before.

        The report and its chart are attached.
      attachments: [report.md, chart.png]

result: |
  Revenue for ${{ period }} was **$${{ number(revenue, 2) }}**, **${{ trend }}** on the week before. ${{ leader }}

  ![Revenue by category, this week and the week before](chart.png)

  The report went to ${{ markdown_text(email.result.sent_to.join(', ')) }}.
