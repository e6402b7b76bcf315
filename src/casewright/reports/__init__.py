"""The one view of a run (`run_view`), and its formats: terminal, JUnit, Markdown and HTML."""
