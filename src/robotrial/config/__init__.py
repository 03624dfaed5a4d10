"""How options are declared and converted, and the options that several layers read."""
