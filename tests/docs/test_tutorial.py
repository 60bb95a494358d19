import re
import shlex

import pytest

from tests.docs.pages import PROJECT, blocks
from tests.support.commands import Commands


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_page_works_step_by_step(tmp_path, page):
    """Files are saved, commands are run, and the lines of a text block, with … for anything, are in their output."""
    server = None
    with Commands(tmp_path) as jobfabric:
        for block in blocks(PROJECT / page):
            if block.title:
                earlier = (tmp_path / block.title).read_text() if block.appended else ""
                jobfabric.write(block.title, earlier + block.text)
            elif block.text.startswith("make "):
                continue
            elif block.text.startswith("jobfabric serve"):
                assert server is None or server.stop() == 0
                server = jobfabric.serve(*shlex.split(block.text)[2:])
            elif block.language == "sh":
                output = jobfabric.shell(block.text)
            else:
                lines = (".*".join(map(re.escape, line.split("…"))) for line in block.text.splitlines())
                assert re.search("(?s:.*)".join(f"^{line}$" for line in lines), output, re.MULTILINE), output
        assert server.stop() == 0
