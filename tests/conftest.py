import secrets
import socket

import pytest
from hypothesis import HealthCheck, settings

from socsim.job_queue.control import request_stop, wait_for_job
from socsim.job_queue.records import list_jobs
from socsim.models import registry

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The exhaustive tests, and those that mostly compile or wait for other processes, by the start of their node IDs.
SLOW_TESTS = (
    "tests/contracts/",
    "tests/core/experiments/test_interventions.py::test_varying_a_parameter_that_user_code_ignores",
    "tests/core/experiments/test_scales.py::test_lifetimes_of_a_geometric_list",
    "tests/core/experiments/test_shipped_presets.py",
    "tests/core/models/platform/test_agents.py::test_kernels_match_the_plain_model",
    "tests/core/models/platform/test_extended_theory.py",
    "tests/core/models/platform/test_finite_theory.py::test_custom_reward",
    "tests/core/models/platform/test_populations.py::test_rewards_match_definition",
    "tests/core/models/platform/test_regimes.py::test_closed_platforms_do_not_count_in_the_regime[user",
    "tests/core/models/platform/test_regimes.py::test_mega_start_of_agents[user",
    "tests/core/models/platform/test_user_rules.py",
    "tests/core/models/spiral/test_nash.py::test_nash_is_kept_after_an_edit",
    "tests/core/models/spiral/test_node_theory.py::test_a_variant",
    "tests/core/models/test_convergence.py",
    "tests/core/models/test_custom_rules.py",
    "tests/core/models/test_repeatable.py::test_a_processor_without_wide_vectors",
    "tests/core/models/test_user_code.py::test_a_simulation_with_compiled_addresses",
    "tests/core/plotting/test_selection.py",
    "tests/core/reproduce/test_claims.py",
    "tests/core/scans/test_cluster.py",
    "tests/core/scans/test_isolation.py",
    "tests/core/scans/test_kernel_stop_checks.py",
    "tests/core/scans/test_resume.py",
    "tests/core/scans/test_workers.py",
    "tests/core/test_custom_models.py",
    "tests/core/test_examples.py",
    "tests/test_docs.py::test_examples_run",
    "tests/test_docstrings.py",
    "tests/tui/commands/test_jobs.py",
    "tests/tui/commands/test_plot.py",
    "tests/tui/commands/test_scan.py::test_real_processes",
    "tests/tui/commands/test_studies.py",
    "tests/tui/commands/test_visible_output.py",
    "tests/tui/explorer/live/test_tab.py",
    "tests/tui/explorer/results/test_tab.py",
    "tests/tui/explorer/scan/test_tab",
    "tests/tui/explorer/session/test_model_reloader.py",
    "tests/tui/explorer/shared/test_preset_dialogs.py",
    "tests/tui/explorer/test_app.py",
    "tests/tui/explorer/test_launch.py",
    "tests/tui/explorer/theory/test_tab.py",
    "tests/tui/graphics/test_terminal.py",
)


def pytest_itemcollected(item):
    if item.nodeid.startswith(SLOW_TESTS):
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def isolated_model_registry():
    with pytest.MonkeyPatch.context() as patch:  # separate from the `monkeypatch` fixture, which a test may undo
        patch.setattr(registry, "_registered_models", dict(registry._registered_models))
        patch.setattr(registry, "_model_files", dict(registry._model_files))
        yield


@pytest.fixture(scope="session", autouse=True)
def jobs_root_directory(tmp_path_factory):
    """Hide the user's job records and explorer state from fixtures of every scope."""
    directory = tmp_path_factory.mktemp("jobs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOCSIM_STATE", str(directory / "state"))
        yield directory


@pytest.fixture(autouse=True)
def isolated_job_records(jobs_root_directory):
    """Give each test its own job records and explorer state, and stop the jobs that it leaves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOCSIM_STATE", str(jobs_root_directory / secrets.token_hex(8)))
        yield
        jobs = [job for job in list_jobs() if job.is_active and job.host == socket.gethostname()]
        for job in jobs:
            request_stop(job)
        for job in jobs:
            wait_for_job(job, timeout=30)
