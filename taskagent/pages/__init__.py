"""The pages. A view reads the request, calls a verb and renders a template from templates/.

Each subpackage is a part of the site, with its own urls.py:
    inbox, tasks, teaching, memories, skills, teams, rules, insights, connections, people

Pages of one module, routed by urls.py here:
    home, agents, audit, connect (with ways_in), notifications, mailbox, files

What the pages share:
    access, reader, navigation, socket      who is looking, in which language, and what surrounds every page
    forms, refusals, listing, yaml_editor   reading a request, and showing what a verb refused
    wording, recurrence, unseen             calls, schedules and hidden characters, in words
    markdown, attachments, templatetags     showing what agents wrote
"""
