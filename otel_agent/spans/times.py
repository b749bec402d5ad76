"""Times as spans hold them: nanoseconds since the epoch."""

from datetime import UTC, datetime, timedelta, tzinfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 10**9
LAST_NANOSECOND = 2**63 - 1


def nanoseconds(moment: datetime, zone: tzinfo | None) -> int:
    """A time without a zone is read in `zone`, or else in this machine's."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone) if zone else moment.astimezone()
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000
