"""A recorded capture that lies on the simulated slot."""

from dataclasses import dataclass

from acquisition.recording.header import Header
from devices.sequence import Plan


@dataclass(frozen=True)
class Source:
    """What is captured of it has origin `replay`, keeps no frames and takes no labels."""

    id: str  # of the stored capture
    simulated: bool
    quality: list[str]  # the checks that it failed then, and so fails now
    plan: Plan
    header: Header  # for the new capture
