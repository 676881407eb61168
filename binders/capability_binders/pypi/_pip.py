"""pip's settings, from the user's own files and variables."""

import configparser
import sys
from collections.abc import Mapping
from pathlib import Path

from capability.protocol import CapabilityError, disk

_ON_MACOS = "Library/Application Support/pip"


def pip_options(environ: Mapping[str, str]) -> dict[str, str]:
    """pip's settings, in its order of precedence (pip.pypa.io, Configuration)."""
    named = environ.get("PIP_CONFIG_FILE")
    system, user = config_folders(environ)
    files = [*(folder / "pip/pip.conf" for folder in system), Path("/etc/pip.conf")]
    home = Path(environ.get("HOME") or Path.home())
    own = user / "pip"
    if sys.platform == "darwin":
        files.append(Path("/", _ON_MACOS, "pip.conf"))
        own = home / _ON_MACOS if (home / _ON_MACOS).is_dir() else home / ".config/pip"
    if not (named and Path(named).exists()):
        files += [home / ".pip/pip.conf", own / "pip.conf"]
    files += [Path(sys.prefix, "pip.conf"), *([Path(named)] if named else [])]
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in filter(Path.is_file, [] if named == "/dev/null" else files):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(disk.read_text(path))
        except configparser.Error as error:  # its text quotes the line, which may hold a password
            cause = f"{path} is not a valid pip configuration file ({type(error).__name__})."
            raise CapabilityError("INVALID_CONFIG", cause, "`pip config list` shows where.") from None
        for name in filter(parser.has_section, sections):
            sections[name] |= {key.replace("_", "-").removeprefix("--"): value for key, value in parser.items(name)}
    variables = {name[4:].lower().replace("_", "-"): value for name, value in environ.items() if name[:4] == "PIP_"}
    return sections["global"] | sections["install"] | {name: value for name, value in variables.items() if value}


def config_folders(environ: Mapping[str, str]) -> tuple[list[Path], Path]:
    """Where the system keeps configuration, and where the user does."""
    system = [Path(folder) for folder in (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    return system, Path(environ.get("XDG_CONFIG_HOME") or Path(environ.get("HOME") or Path.home(), ".config"))
