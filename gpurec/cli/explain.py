from typing import Annotated

from typer import Argument, Option

import gpurec
from gpurec.cli import options, terminal
from gpurec.errors import InputError

_HEADINGS = {
    "signal": "Signals: their parts of the score, or for a matcher how far they move its log-odds",
    "seed": "Seeds: their parts of the mean cosine",
    "playlist": "Playlists: their parts of the cosine or of the votes",
}


def explain(
    model: options.ModelPath,
    song: Annotated[str, Argument(metavar="SONG", help="The recommended track: an id or a name.")],
    queries: Annotated[
        list[str] | None, Argument(metavar="QUERIES", help="The playlist that it is for.")
    ] = None,
    pid: Annotated[str | None, Option(help="Which of the queries.")] = None,
    track: options.Seeds = None,
    title: options.Title = None,
    method: options.Method = "auto",
    top: Annotated[int, Option(min=1, help="Rows to show of each kind.")] = 8,
    as_json: options.Json = False,
    column: options.Columns = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Show the seeds, playlists and signals behind a recommendation."""
    if bool(queries) == bool(track or title):
        raise InputError("give either QUERIES, or --track or --title")
    loaded, reading = gpurec.load(model), options.reading(column, skip_bad_rows, None, None)
    query = (
        gpurec.read(options.files(queries), **reading)
        if queries
        else loaded.query(track or (), title)
    )
    parts = loaded.explain(query, song, method, pid).to_pylist()
    if as_json:
        terminal.show_json(parts)
        return
    if not parts:
        terminal.line(
            "Nothing links this track to the playlist; it can only be filler, by popularity."
        )
    for kind, heading in _HEADINGS.items():
        if rows := [(p["contribution"], p["name"], p["id"]) for p in parts if p["kind"] == kind]:
            rest = [(sum(row[0] for row in rows[top:]), f"{len(rows) - top:,} more", "")]
            total = (sum(row[0] for row in rows), "in all", "")
            terminal.line(heading, bold=True)
            terminal.table(("", "", ""), [*rows[:top], *(rest if rows[top:] else []), total])
            terminal.line()
