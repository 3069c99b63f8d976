"""The `[workspace]` table. Each field's docstring is its entry in the manual."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ape.config import Config, Names, Section
from ape.errors import InputError
from ape.identity import Incidental, digest
from ape.plugins import validated


class Settings(Section):
    """The workspace of each attempt, and the sandbox around it."""

    fixture: str | None = None
    """A folder whose files each workspace starts with."""
    keep: Annotated[bool, Incidental] = False
    """Keep each workspace after grading, as `ape rescore` needs."""
    parent: Annotated[str | None, Incidental] = None
    """Where workspaces are made: by default `$LLMBENCH_WORKSPACE`, or beside the results."""
    folder: Annotated[str | None, Incidental] = None
    """For `ape serve`: the one folder of all attempts. It is never emptied or removed."""
    sandbox: Literal["auto", "bubblewrap", "podman", "docker", "none"] = "auto"
    """The backend. `auto` takes the first that is installed. `none` protects nothing."""
    image: str = "docker.io/library/python:3.12-slim"
    """The image for Podman and Docker."""
    network: bool = False
    """Let commands use the network, this machine's own ports included."""
    env: Names = []
    """Names of environment variables to pass in."""
    readable: Names = []
    """Further files and folders that commands may read."""
    hidden: Names = []
    """Further files and folders to hide, should they lie in a readable one."""
    timeout: PositiveFloat = Field(default=120, le=10**6)
    """Seconds of its own time for one command. The model may ask for less."""
    memory_mb: PositiveInt = 2048
    """Memory for one command, with all its processes."""
    max_processes: PositiveInt = 256
    """Processes of one command at a time."""
    max_file_mb: PositiveInt = 1024
    """The size of any one file that a command writes."""
    max_workspace_mb: PositiveInt = 4096
    """What an attempt may add to its starting files. Past it, the attempt fails."""
    max_output: PositiveInt = 30_000
    """Bytes of a command's output that are kept, from its start and its end."""

    def identity(self, config: Config) -> str | None:
        """A digest of the fixture, so that results from other starting files are not mixed in."""
        if not self.fixture:
            return None
        from ape_workspace.fixture import pin

        root = (config.folder / Path(self.fixture).expanduser()).resolve()
        return pin(config, root).digest() if root.is_dir() else digest()


def settings_of(config: Config | None, **changes: Any) -> Settings:
    """The config's `[workspace]`, with those of `changes` that are not None."""
    table: Settings = (config and config.sections.get("workspace")) or Settings()
    if config and table.folder and config.solver.callable != "mcp":
        raise InputError(
            "[workspace] folder is for `ape serve`. In a run each attempt needs a clean workspace: "
            "`fixture` gives it starting files, and `parent` says where it is made."
        )
    given = {key: value for key, value in changes.items() if value is not None}
    return validated(Settings, table.model_dump() | given, "workspace") if given else table
