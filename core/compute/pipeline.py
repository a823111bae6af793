"""numba compiler pipelines that omit work whose output is never used. They build on numba's private code libraries.

numba optimises every function that it compiles, and emits its machine code. A function that only kernels call needs
neither, because each caller links its own copy of the LLVM IR and optimises the whole.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding
from numba.core import codegen, compiler, typed_passes, untyped_passes

from .fingerprint import is_built_in

# They inline closures and fuse array expressions. Our kernels need neither, and each pass analyses the whole function.
_UNUSED_PASSES = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites


class _KernelLibrary(codegen.JITCodeLibrary):
    """A code library that only simplifies each function, which keeps the IR small until the module is optimised."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        manager = llvmlite.binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.add_simplify_cfg_pass()
        manager.run(module, self._codegen._pass_builder())


class _HelperLibrary(_KernelLibrary):
    """A code library that can be linked into others, but is never added to the execution engine."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)  # only object-mode operations read it

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class KernelCompiler(compiler.Compiler):
    """The pipeline of a function that Python or C calls."""

    library_class: Any = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Compile `function` into a new library of `library_class`."""
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        """Return numba's pipeline, without `_UNUSED_PASSES` unless the function is a user's."""
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        if is_built_in(self.state.func_id.func):
            manager.passes = [entry for entry in manager.passes if entry[0] not in _UNUSED_PASSES]
            manager.finalize()
        return [manager]


class HelperCompiler(KernelCompiler):
    """The pipeline of a function that only compiled code calls."""

    library_class = _HelperLibrary
