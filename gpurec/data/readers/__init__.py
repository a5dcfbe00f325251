"""Every way in which playlists come in: `read_playlists` takes them all."""

from gpurec.data.readers.options import ReadOptions
from gpurec.data.readers.reading import Data, input_files, read_playlists

__all__ = ["Data", "ReadOptions", "input_files", "read_playlists"]
