"""The gate. It knows neither tasks nor tools: schemas, previews and context are passed in.

A call's way through   schemas, arguments, analysis/, overrides, proposal, rulebook (conditions), gate, voting, previews
Changing the rules     rules, rule_drafts, rule_entries, rule_examples, rule_files, rule_import
From past decisions    backtest, precedents, suggestions (likeness)
What is stored         audit, masking, scanner, encryption, values, fields
"""
