"""People, agents' accounts, groups and tokens. changes.py has the transaction that changes to them share."""
