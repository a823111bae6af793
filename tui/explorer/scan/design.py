"""Validation of edits to the Scan tab's design, which is a scan without the values of the live run."""

from dataclasses import replace

from socsim.experiments.experiment import Experiment, Setting
from socsim.experiments.share_table import is_share_setting
from socsim.requests import validate_scan

from ..run_config import SWEEPS, build_scan
from ..session.state import Session

# Of keys in `Session.rejected_inputs`, because the scan and the live run have fields of the same name, such as seed.
ERROR_KEY_PREFIX = "the scan's "


def is_in_design(session: Session, name: str, setting: Setting) -> bool:
    """Return whether `setting` is varied, or belongs to a placeholder that the live run's schedule lacks."""
    return isinstance(setting, SWEEPS) or name not in session.config.model.parameters_by_name


def validate_design(session: Session, scan: Experiment) -> Experiment:
    """Return the design of `scan`. Raises InputError if it is invalid with the live run's values."""
    previous = session.design.settings  # its fixed values are the scan's own phase lengths
    settings = {
        name: setting
        for name, setting in scan.settings.items()
        if is_in_design(session, name, setting) or previous.get(name) == setting or is_share_setting(scan, name)
    }
    design = replace(scan, settings=settings)
    validate_scan(build_scan(design, session.config))
    return design
