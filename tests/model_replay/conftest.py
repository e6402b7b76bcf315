from lean_process import lean_process, one_certificate  # noqa: F401
