"""One module a command, holding a function of the same name.

Commands import the library inside the function, which keeps `--help` instant.
"""
