# Words in the names of arguments and of results' fields. Unless a comment says otherwise, a name's last word counts.

ids: id uuid guid sku iban pk arn sha 编号 单号 订单号 账号
# No two of these mean the same, so the id of one never names another.
kinds: customer order ticket invoice payment event product
# A whole number under one of these is an id.
records: >
  number no account order ticket invoice issue customer user event task record payment transaction card pr pull phone
  recipient payee to 账户
parties: >
  to cc bcc recipient payee beneficiary assignee owner reviewer attendee participant invitee member user username login
  customer account channel repo repository destination email mailbox vendor supplier 收件人 收款人
names: name handle
hosts: host hostname domain url uri server endpoint site website link address
paths: path file filename filepath dir directory folder cwd
settings: >
  format encoding charset version model type language locale currency zip zipcode postcode color colour timezone zone
  algorithm pattern regex glob query size label tag
# Any word of a name. The caller chooses these, so they name nothing that exists.
made_up: idempotency nonce correlation trace dedup
# Any word of a name.
quantities: amount total price cents count quantity qty limit offset page size duration balance timestamp time ts
cents: cents pence

# What an outsider may have written, however it is laid out.
prose: >
  body text message msg comment note description subject title summary snippet excerpt preview memo remark reason review
  feedback bio about html markdown transcript question answer reply instruction detail signature caption error warning
  thought prompt 正文 内容 备注 留言 描述 主题 标题 评论
# These hold a tool's own output or a file, which may be JSON, a table or a listing.
carriers: content stdout stderr output result data value response
# Beside one of these, `content` is what somebody wrote. Any word of a name.
authors: author sender from role user username subject url
# These repeat what was asked.
requests: query q search term keyword filter request input args argument param parameter criteria command sql
# One of these that is false, zero or empty says that nothing was found.
findings: found exists ok success valid result matches hit row record count
