"""What an admin lets agents reach. A kind's module lists its options.

Kinds       sql, smtp, mailbox, http, shell (sandbox)
Databases   database, sqlite, scratch, postgres, mysql (mysql_session)
Admins      editing (exposure), probe
"""
