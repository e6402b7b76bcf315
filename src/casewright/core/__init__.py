"""The data that every other part shares. Nothing here touches a file."""

from casewright.core.agents.command import CommandAgent
from casewright.core.agents.http import HttpAgent
from casewright.core.base import Model, Text
from casewright.core.case import Case, Message, Recorded, Review, Simulation, Source, Turn
from casewright.core.environment.fault import Fault
from casewright.core.environment.snapshot import RecordedCall, RecordedError, Snapshot, SnapshotRef
from casewright.core.environment.stub import Stub
from casewright.core.hashing import canonical, digest
from casewright.core.selection import Selection
from casewright.core.suite import Approval, MaskingRules, Suite, ToolRules
from casewright.core.trace import Call, Simulated, Staleness, Step, Trace, TraceTurn
from casewright.core.trial import CheckResult, Obstacle, Status, Trial, Verdict

__all__ = [
    "Approval",
    "Call",
    "Case",
    "CheckResult",
    "CommandAgent",
    "Fault",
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
    "Staleness",
    "Status",
    "Step",
    "Stub",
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
