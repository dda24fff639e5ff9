"""opdiff targets and opdiff ops."""


def targets() -> None:
    """List the built-in and installed targets, with their versions or the command that installs them."""
    from ...oracles.targets import BUILT_IN, DEFAULTS, TargetError, parse, plugins
    from ..judging.workers import Workers
    from ..reporting.writers.terminal import console, table
    from ..text import one_line

    listing = table("target", "default", "version", "what it is")
    with Workers() as workers:
        workers.launch(names := [*BUILT_IN, *plugins()])
        for name, target in zip(names, map(parse, names)):
            try:
                version = workers.version(name)
            except TargetError as error:
                command = error.missing and target.install_command
                version = f"missing: {command}" if command else str(error)
            listing.add_row(name, "yes" if name in DEFAULTS else "", one_line(version), target.summary)
    console().print(listing)


def ops() -> None:
    """List the operators, and which parts opdiff has for each."""
    from ..reporting.writers.terminal import console, say, table
    from ..text import count
    from .catalog import COLUMNS, catalog

    listing, rows = table(*COLUMNS), catalog()
    for row in rows:
        listing.add_row(*row)
    console().print(listing)
    say(console(), count(len(rows), "operator"))
