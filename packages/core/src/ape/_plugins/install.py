"""The command that installs a missing package into the running environment."""

import json
import shlex
import shutil
import sys
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit


def install_command(*arguments: str) -> str:
    """The command for a package from the public index, or for an `own_requirement`."""
    if find_spec("pip") is None and shutil.which("uv"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *arguments])
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])


def own_requirement(folder: str) -> str | None:
    """`ape-eval-<folder> @ URL`, from where this copy of APE came, if its installer noted that.

    APE is on no index, so its bare names must never be offered for installing.
    """
    from urllib.request import url2pathname  # slow to import

    name = f"ape-eval-{folder}"
    for known in ("ape-eval", "ape-eval-core"):
        found = _distribution(known)
        origin = json.loads((found and found.read_text("direct_url.json")) or "{}")
        if not (found and origin):
            continue
        url = origin["url"]
        within = f"packages/{folder}"
        if vcs := origin.get("vcs_info"):
            return f"{name} @ {vcs['vcs']}+{url}@{vcs['commit_id']}#subdirectory={within}"
        if url.endswith(".whl"):
            wheel = f"{name.replace('-', '_')}-{found.version}-py3-none-any.whl"
            url = f"{url.rpartition('/')[0]}/{wheel}"
        elif "dir_info" in origin:
            url = f"{url.rstrip('/').removesuffix('/packages/core')}/{within}"
        else:  # an archive of the repository
            url = f"{url}#subdirectory={within}"
        place = urlsplit(url)
        if place.scheme != "file" or Path(url2pathname(place.path)).exists():
            return f"{name} @ {url}"
    return None


def _distribution(name: str) -> Distribution | None:
    return next(iter(distributions(name=name)), None)
