from pathlib import Path
from gpurec.data import folder, writers, stored
from gpurec.data.readers import read_playlists, ReadOptions
from gpurec.kernels import device
from gpurec.model.catalog import Catalog
from gpurec.model.request import Request
from gpurec.model.run import Run
from gpurec.resources import *
from gpurec.scoring import index
import pyarrow as pa
class Model:
    def __init__(self, store):
        m=store.manifest;self.store=store
        self.index=index.load(store,m['playlists'],m['tracks'],False);self.catalog=Catalog(store)
    def device(self,name,threads,memory): return device.choose(name,thread_count(threads),memory_budget(memory))
    def recommend(self,q,k=500,**o): return pa.concat_tables(map(writers.plain,Run(self,read_playlists(q),Request(k,**o))))
def fit(data):
    from gpurec.data import ids
    c=read_playlists(data);i,o=index.build(c.entries,len(c.tracks));c=c.renumbered(o)
    return Model(folder.Store({**index.contents(i),**stored.contents(c),'tracks_by_id':ids.inverse(o)},dict(playlists=len(c),tracks=len(o))))
