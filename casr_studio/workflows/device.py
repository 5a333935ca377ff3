"""Where training runs, for a window that has no torch."""

from casr_studio.core.progress import SILENT, Monitor


def report_device(monitor: Monitor = SILENT) -> tuple[str, str]:
    """Return the device's name and any warning, as plain text that unpickles without torch."""
    from casr_studio.learning.devices import describe_device

    report = describe_device()
    return report.name, report.warning
