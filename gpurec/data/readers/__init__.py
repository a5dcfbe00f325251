"""Every way in which playlists come in: `read_playlists` takes them all."""

from gpurec.data.readers.options import Reading, ReadOptions
from gpurec.data.readers.reading import Data, read_playlists

__all__ = ["Data", "ReadOptions", "Reading", "read_playlists"]
