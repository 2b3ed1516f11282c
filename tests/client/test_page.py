import re
import subprocess
import sys
from pathlib import Path

from tests.harness.process import environment

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_manuals_month_prints_what_it_says(api, tmp_path):
    code = "".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=environment(url=api.url),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"^print.*  # (.*)", code, re.MULTILINE)
    assert "GradserveWarning: These rows differ" in done.stderr
