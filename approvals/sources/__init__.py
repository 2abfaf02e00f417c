"""Where the values of a call came from. It needs no model and no database."""
