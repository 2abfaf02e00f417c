"""Other agents' ways to the gate, all through `client` and none with Django. The adapters share `frameworks`."""
