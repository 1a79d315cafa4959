from pydantic import Field

from skysweep.settings.section import Section


class IngestSettings(Section):
    disk_alarm_gb: float = Field(2, ge=0)
    """The disk alarm is raised when there is room for less video than this."""
    disk_alarm_hours: float = Field(1, ge=0)
    """It is also raised when the drones now flying would fill the disk within this time."""
