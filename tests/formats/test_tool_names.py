"""Other tools are named only where their files are read or their services are asked."""

import re
import subprocess
import sys
from pathlib import Path

import casewright
from casewright.formats.suites import FORMATS, module_of

SOURCE = Path(casewright.__file__).parent
TOOLS = re.compile(
    r"(?i:agentic.?lens|agentlens|agentic.evals|promptfoo|inspect.ai|deepeval|langsmith|langfuse"
    r"|(?<![a-z])adk(?![a-z])|k2view|pydantic.evals|agentcore|mlflow|jaeger|sharegpt)|\bInspect\b"
)


def test_other_tools_are_named_only_in_formats_and_adapters():
    found = [
        f"{path.relative_to(SOURCE)}: {match[0]}"
        for path in SOURCE.rglob("*")
        if path.suffix in (".py", ".html", ".js", ".json", ".yaml", ".md")
        and path.relative_to(SOURCE).parts[0] not in ("formats", "adapters", "pulling")
        and path.name != "pull.py"
        for match in TOOLS.finditer(path.read_text(encoding="utf-8"))
    ]
    assert found == []


def test_the_table_of_suite_formats_is_true():
    for name, format in FORMATS.items():
        assert TOOLS.search(format.title)
        assert hasattr(module_of(name), "write") == format.writable


def test_the_table_of_suite_formats_is_light_to_import():
    code = "import sys, casewright.formats.suites; print({'pydantic', 'yaml'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
