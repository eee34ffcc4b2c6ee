"""Business time: calendars, schedules, and the partitions that runs are for."""
