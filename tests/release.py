"""The first release, cfb1967: what it has stored, and its programs."""

import os
import shutil

from harness import BUILD, TOP, Product, host


def unpack_state(vmm):
    """Gives VMM the state directory that tests/fixtures/make-state describes."""
    vmm.state.mkdir()
    host("tar", "-xJf", TOP / "tests/fixtures/cfb1967-state.tar.xz", "--no-same-owner", "-C",
         vmm.state)


class Release(Product):
    """An installation of the release that shares the state directory of today's build."""

    def __init__(self, today):
        super().__init__(today.state.with_name("release"), today.state)
        self.today = today
        shutil.copytree(BUILD / "release", self.home)
        os.symlink(today.home / "guest", self.home / "guest")
        os.symlink(today.root, self.root)

    def upgrade(self):
        """Replaces the helpers as a package manager does, under the supervisors that run."""
        shutil.rmtree(self.home / "libexec")
        shutil.copytree(self.today.home / "libexec", self.home / "libexec", copy_function=os.link)
