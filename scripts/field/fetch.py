"""Downloads pinned sources, and keeps them unpacked in target/field."""

import functools
import platform
import shutil
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .commands import ROOT, Failure, run
from .trees import copy_tree

CACHE = ROOT / "target/field"
# The pinned versions are those of this release, whichever release the suite runs on.
DEBIAN_RELEASE = "bookworm"


class Source(ABC):
    @property
    @abstractmethod
    def label(self) -> str:
        """Names the source and its version, and is its folder in the cache."""

    @abstractmethod
    def download(self, scratch: Path) -> Path:
        """Unpacks the source somewhere in `scratch`, and returns its top folder."""

    def fetch(self) -> Path:
        """Returns the source's folder in the cache, which nothing may change."""
        cached = CACHE / "sources" / self.label
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            # The folder gets its name last, so an interrupted download is never taken as whole.
            partial = cached.with_name(f"{cached.name}.partial")
            with tempfile.TemporaryDirectory(prefix="passdelta-fetch-") as scratch:
                copy_tree(self.download(Path(scratch)), partial)
            partial.rename(cached)
        return cached


@dataclass(frozen=True)
class Crate(Source):
    name: str
    version: str

    @property
    def label(self) -> str:
        return f"crate-{self.name}-{self.version}"

    def download(self, scratch: Path) -> Path:
        (scratch / "lib.rs").touch()
        (scratch / "Cargo.toml").write_text(
            '[package]\nname = "sources"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
            f'[dependencies]\n{self.name} = "={self.version}"\n'
        )
        vendor = ["cargo", "vendor", "--quiet", "--respect-source-config", "--versioned-dirs"]
        run([*vendor, "--manifest-path", scratch / "Cargo.toml", scratch / "vendor"], ROOT)
        return scratch / "vendor" / f"{self.name}-{self.version}"


@dataclass(frozen=True)
class CrateWorkspace(Source):
    """Crates that their authors keep in one workspace, put together again.

    Publishing drops the workspace's manifest, but keeps each member's own as Cargo.toml.orig.
    """

    main: Crate
    others: tuple[Crate, ...]

    @property
    def label(self) -> str:
        return "+".join(["workspace", self.main.label, *(crate.label for crate in self.others)])

    def download(self, scratch: Path) -> Path:
        members = [self.main, *self.others]
        for crate in members:
            copy_tree(crate.fetch(), scratch / crate.name)
            (scratch / crate.name / "Cargo.toml.orig").replace(scratch / crate.name / "Cargo.toml")
        names = ", ".join(f'"{crate.name}"' for crate in members)
        (scratch / "Cargo.toml").write_text(f'[workspace]\nmembers = [{names}]\nresolver = "2"\n')
        (scratch / self.main.name / "Cargo.lock").rename(scratch / "Cargo.lock")
        # This points the lock file at the members, and leaves every other version pinned.
        run(["cargo", "update", "--workspace", "--manifest-path", scratch / "Cargo.toml"], ROOT)
        return scratch


@dataclass(frozen=True)
class DebianSource(Source):
    """The authors' archive from a Debian source package, without Debian's patches."""

    name: str
    # A security update removes the old Debian revision, so only this part is pinned.
    upstream_version: str

    @property
    def label(self) -> str:
        return f"debian-{self.name}-{self.upstream_version}"

    def download(self, scratch: Path) -> Path:
        apt_get = ["apt-get", "--quiet", "--config-file", str(private_apt_config())]
        run([*apt_get, "source", "--download-only", "--only-source", self.name], scratch)
        archives = [
            file
            for file in scratch.glob(f"{self.name}_{self.upstream_version}.orig.tar.*")
            if file.suffix != ".asc"
        ]
        if len(archives) != 1:
            found = ", ".join(sorted(file.name for file in scratch.iterdir()))
            raise Failure(f"expected {self.name} {self.upstream_version}, but Debian has {found}")
        unpacked = scratch / "unpacked"
        unpacked.mkdir()
        run(["tar", "-xf", archives[0], "--strip-components=1", "--no-same-owner"], unpacked)
        return unpacked


@functools.cache
def private_apt_config() -> Path:
    """Fetches Debian's list of sources into a folder of ours, so that apt needs no root."""
    folder = CACHE / "apt"
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("lists/partial", "sources.list.d", "cache"):
        (folder / part).mkdir(parents=True)
    (folder / "sources.list").write_text(f"deb-src {debian_mirror()} {DEBIAN_RELEASE} main\n")
    config = folder / "apt.conf"
    config.write_text(
        f'Dir::Etc::SourceList "{folder}/sources.list";\n'
        f'Dir::Etc::SourceParts "{folder}/sources.list.d";\n'
        f'Dir::State::Lists "{folder}/lists";\n'
        f'Dir::Cache "{folder}/cache";\n'
        # The system's hooks would write to the system's folders after an update.
        "#clear APT::Update;\n"
    )
    run(["apt-get", "--quiet", "--config-file", config, "update", "--error-on=any"], folder)
    return config


def debian_mirror() -> str:
    """Returns the address from which apt installs the packages of this system's release."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", DEBIAN_RELEASE)
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = run([*targets, f"Release: {release}", "Component: main"], ROOT).split()
    if not mirrors:
        raise Failure(f"apt has no source for the component main of Debian {release}")
    return mirrors[0]
