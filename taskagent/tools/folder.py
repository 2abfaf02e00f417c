from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Folder:
    task_id: int
    pinned: Mapping[str, str] = field(default_factory=dict)
