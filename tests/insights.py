"""Reads the insights page as a person would."""

import html
import re

from django.utils.html import strip_tags


def text_of(markup):
    return " ".join(html.unescape(strip_tags(markup)).split())


def answers(page):
    found = re.findall(r'<section[^>]* id="(\w+)">.*?<p class="answer">(.*?)</p>', page.text, re.S)
    return {question: text_of(answer) for question, answer in found}


def figures(page):
    """For each address, what the numbers and bars that lead there say."""
    found = {}
    for url, inside in re.findall(r'<a [^>]*href="(/insights/rows[^"]*)"[^>]*>(.*?)</a>', page.text, re.S):
        if re.search(r"\d", said := text_of(inside).rpartition(": ")[2]):
            found.setdefault(html.unescape(url), set()).add(said)
    return found


def listed(get, url):
    """The totals above a list, and how many rows its pages hold."""
    page = get(url)
    totals = re.findall(r"<dd>(.*?)</dd>", page.text)
    pages = [page, *(get(f"{url}&page={number}") for number in page.context["page"].paginator.page_range[1:])]
    return [html.unescape(total) for total in totals], sum(one.text.count('class="row wraps mark"') for one in pages)


def check_figures(get, url):
    """Returns how many lists it followed."""
    found = figures(get(url))
    for address, numbers in found.items():
        totals, rows = listed(get, address)
        assert totals[0] == f"{rows:,}", address
        assert numbers <= set(totals), address
    return len(found)
