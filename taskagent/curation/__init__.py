"""People's work on memories, runs and skills: who may do what, and the files that they travel in.

Memories   memory_verbs, memory_uses, memory_files (memory_formats, memory_records, json_files)
Runs       runs, run_files (message_logs)
Skills     skill_verbs, skill_trial, skill_replay, skill_files (yaml_files)
"""
