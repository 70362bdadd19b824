"""Queries that load more files than the graph keeps decoded."""

import gc

from support.marked import index_project


def test_a_query_decodes_evicted_files_again():
    """Each file is needed again after it was evicted."""
    count = 300
    text = "#- base.py\nclass Base:\n    def get(self): ...\n" + "".join(
        f"#- m{n}.py\nfrom base import Base\nfrom m{(n + 157) % count} import C{(n + 157) % count} as Other\n"
        f"class C{n}(Base):\n    def get(self): ...\nOther().get()\n"
        for n in range(count)
    )
    with index_project(text) as (graph, _):
        for _ in range(2):
            actual = {(call.path, call.target.name, call.certain) for call in graph.find_callers("get")}
            assert actual == {(f"m{n}.py", f"C{(n + 157) % count}.get", True) for n in range(count)}
        assert gc.isenabled()
