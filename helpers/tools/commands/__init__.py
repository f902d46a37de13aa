"""One module a subcommand, each with a function `command` that imports its own heavy parts."""
