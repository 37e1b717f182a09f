"""`python stand_in.py ARGUMENTS...` runs swapcli on a stand-in for a GPU.

It computes on the CPU, but its tensors keep a GPU's rules: they mix with no CPU tensor, and NumPy cannot read them.
It has a process to itself, because torch never forgets a backend.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from swapcli import runtime
from swapcli.cli.app import main

_setup_privateuseone_for_python_backend("standin")
torch.standin.get_amp_supported_dtype = lambda: [torch.float16]
torch.__future__.set_swap_module_params_on_conversion(True)  # as on a GPU, a moved parameter is the same object
DEVICE, aten = torch.device("standin", 0), torch.ops.aten
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default)  # indices may be anywhere


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        shape = held.shape, held.stride(), held.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *shape, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, _, arguments=(), named=None):
        return compute(operation, *arguments, **named or {})

    def tolist(self):
        return self.cpu().tolist()


def compute(operation, *arguments, **named):
    if operation.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
        return operation.decompose(*arguments, **named)
    given = tree_leaves((arguments[:1], arguments[1 + (operation in INDEXING) :], named))
    if operation is not aten.copy_.default and any(type(each) is torch.Tensor and each.ndim for each in given):
        raise RuntimeError(f"{operation} got tensors on two devices")
    inner, inner_named = tree_map_only(OnDevice, lambda tensor: tensor.held, (arguments, named))
    result = operation(*inner, **inner_named | {name: "cpu" for name in named if name == "device"})
    if operation._schema.is_mutable:
        return named.get("out", arguments[0])
    if named.get("device") == runtime.CPU:
        return result
    with torch.inference_mode(arguments[0].is_inference() if operation.is_view else torch.is_inference_mode_enabled()):
        return tree_map_only(torch.Tensor, OnDevice, result)


library = torch.library.Library("aten", "IMPL")
library.impl(aten._copy_from.default, lambda source, into, _=False: into.held.copy_(source), "PrivateUse1")
for factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.eye.default):
    library.impl(factory, partial(compute, factory), "PrivateUse1")
runtime.choose_device = lambda name: DEVICE
main()
