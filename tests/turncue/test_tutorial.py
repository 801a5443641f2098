import re
import shlex
from pathlib import Path

from tests.edge.live import turncue

ROOT = Path(__file__).parents[2]


def test_the_tutorials_rehearsal_runs_as_it_is_written(tmp_path):
    (commands,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    for command in commands.splitlines():
        result = turncue(*shlex.split(command)[1:], cwd=tmp_path)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
    assert '"task":"speaking"' in (tmp_path / "events.jsonl").read_text()


def test_every_link_between_the_docs_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
