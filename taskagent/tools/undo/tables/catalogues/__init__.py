"""Reads the definition of a table, on each kind of database."""

from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.tables.catalogues.catalogue import Catalogue
from taskagent.tools.undo.tables.catalogues.mysql import MySQLCatalogue
from taskagent.tools.undo.tables.catalogues.postgres import PostgreSQLCatalogue
from taskagent.tools.undo.tables.catalogues.sqlite import SQLiteCatalogue

CATALOGUES: dict[str, type[Catalogue]] = {
    "sqlite": SQLiteCatalogue,
    "postgres": PostgreSQLCatalogue,
    "mysql": MySQLCatalogue,
}


def catalogue_of(access: Access) -> Catalogue:
    return CATALOGUES[access.database.dialect](access)
