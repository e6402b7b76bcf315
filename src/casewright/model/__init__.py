"""The data that every other part shares. Nothing here touches a file."""

from casewright.model.base import Model, Text
from casewright.model.case import Case, Message, Recorded, Review, Simulation, Source, Turn
from casewright.model.hashing import canonical, digest
from casewright.model.http_agent import HttpAgent
from casewright.model.selection import Selection
from casewright.model.snapshot import RecordedCall, RecordedError, Snapshot, SnapshotRef
from casewright.model.suite import Approval, MaskingRules, Suite, ToolRules
from casewright.model.trace import Call, Simulated, Step, Trace, TraceTurn
from casewright.model.trial import CheckResult, Obstacle, Status, Trial, Verdict

__all__ = [
    "Approval",
    "Call",
    "Case",
    "CheckResult",
    "HttpAgent",
    "MaskingRules",
    "Message",
    "Model",
    "Obstacle",
    "Recorded",
    "RecordedCall",
    "RecordedError",
    "Review",
    "Selection",
    "Simulated",
    "Simulation",
    "Snapshot",
    "SnapshotRef",
    "Source",
    "Status",
    "Step",
    "Suite",
    "Text",
    "ToolRules",
    "Trace",
    "TraceTurn",
    "Trial",
    "Turn",
    "Verdict",
    "canonical",
    "digest",
]
