from pydantic import Field

from skysweep.core.settings.section import Section


class IngestSettings(Section):
    late_s: float = Field(3, ge=1)
    """Video that has waited this long is deferred, so that live frames come first."""
    spare_looks: bool = True
    """Whether an actor with time to spare looks at empty ground twice as often."""
    disk_alarm_gb: float = Field(2, ge=0)
    """The disk alarm is raised when there is room for less video than this."""
    disk_alarm_hours: float = Field(1, ge=0)
    """It is also raised when the drones now flying would fill the disk within this time."""
