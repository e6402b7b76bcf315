"""The projects that `init` and `demo` write."""
