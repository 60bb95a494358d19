import re
import shlex

from tests.docs.pages import PROJECT, blocks
from tests.support.commands import Commands


def test_the_tutorial_works_step_by_step(tmp_path):
    """Files are saved, commands are run, and the lines of a text block, with … for anything, are in their output."""
    with Commands(tmp_path) as jobfabric:
        for block in blocks(PROJECT / "docs/tutorial.md"):
            if block.title:
                jobfabric.write(block.title, block.text)
            elif block.text.startswith("jobfabric serve"):
                server = jobfabric.serve(*shlex.split(block.text)[2:])
            elif block.language == "sh":
                output = jobfabric.shell(block.text)
            else:
                lines = (".*".join(map(re.escape, line.split("…"))) for line in block.text.splitlines())
                assert re.search("(?s:.*)".join(f"^{line}$" for line in lines), output, re.MULTILINE), output
        assert server.stop() == 0
