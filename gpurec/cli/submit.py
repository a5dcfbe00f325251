from typing import Annotated

from typer import Argument, Option

import gpurec
from gpurec.cli import options, terminal


def submit(
    model: options.ModelPath,
    challenge: Annotated[str, Argument(metavar="CHALLENGE", help="challenge_set.json")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE.csv.gz", help="The file to write.")
    ],
    team: Annotated[str, Option(help="Your team's name.")],
    email: Annotated[str, Option(help="Your team's address.")],
    method: options.Method = "auto",
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
) -> None:
    """Write a submission to the Million Playlist Challenge."""
    done = gpurec.submit(
        model,
        challenge,
        output,
        team,
        email,
        method=method,
        device=device,
        threads=threads,
        memory=memory,
    )
    terminal.summary(done, output=output)
