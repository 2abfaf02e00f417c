"""Django's own format for Chinese leaves long numbers ungrouped."""

THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
