"""The files that describe a run's last step: its table of agents and its network."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..experiments.experiment import Experiment
from ..modelling.simulation import Simulation
from . import sidecar
from .agents import AGENTS, Agents, build_agent_table, check_agents, save_agents
from .network import check_export, export_network, get_export_paths
from .output import check_not_input, check_result, is_standard_output
from .provenance import describe_input_files


@dataclass(frozen=True)
class FinalOutputs:
    """What to save when a run has ended.

    Parameters
    ----------
    agents_path, network_path
        Where to write the table of agents and the network, if anywhere.
    keeps_agents
        Whether the caller needs the table of agents in memory, even without `agents_path`.
    """

    agents_path: Path | None = None
    network_path: Path | None = None
    keeps_agents: bool = False

    @property
    def has_missing_file(self) -> bool:
        """Whether a requested file does not exist yet, as after a failure."""
        return any(path and not os.path.isfile(path) for path in (self.agents_path, self.network_path))  # noqa: PTH113

    def check_paths(self, experiment: Experiment, series_path: Path | None, overwrite: bool) -> None:
        """Raise InputError unless each file may be written."""
        network_paths = get_export_paths(self.network_path) if self.network_path else []
        files = describe_input_files(experiment)
        if self.network_path:
            check_export(self.network_path, overwrite)
        _check_distinct({"time series": [series_path], "network": network_paths, "agents": [self.agents_path]})
        for path in network_paths:
            check_not_input(path, files)
        if self.agents_path:
            check_result(self.agents_path, overwrite or self._has_saved_agents(experiment), files)

    def check_simulation(self, simulation: Simulation) -> None:
        """Raise InputError unless `simulation` provides the requested outputs."""
        if self.network_path:
            if (network := simulation.network()) is None:
                raise InputError(f"{simulation.model.name} has no network to save.")
            check_export(self.network_path, overwrite=True, item_count=len(network.group) + len(network.edges))
        if self.agents_path or self.keeps_agents:
            check_agents(simulation)

    def save(self, simulation: Simulation, experiment: Experiment, overwrite: bool) -> Agents | None:
        """Write the files, and return the table of agents if it was requested."""
        agents = None
        if self.agents_path and (overwrite or not self._has_saved_agents(experiment)):
            agents = save_agents(simulation, experiment, self.agents_path, overwrite)
        elif self.keeps_agents:
            agents = build_agent_table(simulation, experiment)
        if self.network_path and (network := simulation.network()):  # last, since it has no sidecar to identify its run
            export_network(network, self.network_path, overwrite)
        return None if agents is None else replace(agents, path=self.agents_path)

    def _has_saved_agents(self, experiment: Experiment) -> bool:
        """Return whether an earlier attempt at this run wrote the table of agents, but not the network."""
        if not (self.agents_path and self.network_path and os.path.isfile(self.agents_path)):  # noqa: PTH113
            return False
        sidecar_path = sidecar.get_sidecar_path(self.agents_path)
        if not sidecar.is_sidecar(sidecar_path):
            return False
        expected = sidecar.build_record(self.agents_path, AGENTS, experiment, describe_input_files(experiment))
        return sidecar.is_same_run(sidecar.read(sidecar_path), expected, experiment.model)


def _check_distinct(paths_by_output: Mapping[str, Sequence[Path | None]]) -> None:
    """Raise InputError if two outputs would be written to one file."""
    output_by_path: dict[Path, str] = {}
    for output, paths in paths_by_output.items():
        for path in filter(None, paths):
            real_path = Path("-") if is_standard_output(path) else path.resolve()
            if output_by_path.setdefault(real_path, output) != output and str(path) != os.devnull:
                raise InputError(f"The {output_by_path[real_path]} and the {output} need a file each.")
