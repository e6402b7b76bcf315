"""Test `pull` against real Phoenix and MLflow servers, which are too heavy for `.ci/run`.

    python scripts/check_pull.py [--phoenix DIR] [--mlflow DIR] [PYTEST ARGUMENTS]

Each DIR is a virtual environment, which is made if it is not there: 1.3 GB for both. The servers
listen on loopback, with telemetry off.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = {
    # Phoenix does not import with a later SDK.
    "phoenix": ["arize-phoenix", "opentelemetry-sdk<1.46"],
    "mlflow": ["mlflow"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in PACKAGES:
        parser.add_argument(f"--{name}", type=Path, default=ROOT / ".venv" / name)
    given, rest = parser.parse_known_args()
    for name, packages in PACKAGES.items():
        folder = getattr(given, name).absolute()
        if not (folder / "bin" / name).exists():
            venv.create(folder, with_pip=True)
            subprocess.run([folder / "bin/pip", "install", "--no-compile", *packages], check=True)
        os.environ[f"{name.upper()}_ENVIRONMENT"] = str(folder)
    tests = ROOT / "tests/pulling/with_real_servers.py"
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", tests, *rest]))
