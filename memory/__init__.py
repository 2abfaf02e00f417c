"""What outlives a task: memories, and skills. It knows tasks only by their ids.

Memories
    Learning them     preferences (changes, one_offs), wishes, lessons, procedures, wording
    Their standing    standing, evidence, scope, keys, consolidation
    Using them        recall (index, words, meaning, vectors), facts (windows), likeness
    People's work     curation, review, importing
    After a purge     erasure

Skills
    The format        skills/
    Learning them     recording, compiling (corpus, batches, compiler/), succession, sources, routines, drafts
    Keeping them      library, audience, skill_uses, health, fingerprints
    Using them        choosing (shelf), plan
"""
