"""Finding the module behind whatever the user passed as a model, and the parameters that it takes."""

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Any, cast

import torch
from torch import nn
from torch_geometric.nn import HeteroConv

from edgewise.core.errors import InputError

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Function(nn.Module):
    """A function or method as a module. It adopts the modules that it refers to, so that they are guarded."""

    def __init__(self, function: Callable) -> None:
        super().__init__()
        self.function = function
        for name, module in modules_in(function).items():
            self._modules[name] = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def as_module(model: object) -> nn.Module:
    """Without the wrappers that only serve training."""
    if not callable(model) or isinstance(model, type):
        raise InputError(f"The model must be a torch.nn.Module or a function of a graph, not {model!r}.")
    if not isinstance(model, nn.Module):
        return Function(model)
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return as_module(model.module)
    if "_orig_mod" in model._modules:  # torch.compile's
        return as_module(model._orig_mod)
    if not _has_forward(model):
        inner = [child for child in model.children() if any(True for _ in child.parameters())]
        if len(inner) != 1 or not _has_forward(inner[0]):
            raise InputError(
                f"{type(model).__name__} has no forward. Pass the submodule or the method that makes the "
                "prediction, as in Target(model.gnn) or Target(model.encode)."
            )
        return as_module(inner[0])
    return model


def name_of(model: nn.Module) -> str:
    inner = model.function if isinstance(model, Function) else model
    return getattr(inner, "__qualname__", type(inner).__name__).rpartition("<locals>.")[2]


def modules_in(part: object, seen: frozenset[int] = frozenset()) -> dict[str, nn.Module]:
    """A module itself, or those that a function, method or callable object refers to, by name."""
    if isinstance(part, nn.Module):
        return {"module": part}
    held: dict[str, Any] = {}
    if inspect.ismethod(part):
        held = {"self": part.__self__} if isinstance(part.__self__, nn.Module) else vars(part.__self__)
    elif isinstance(part, partial):
        held = {
            "function": part.func,
            **{str(i): value for i, value in enumerate(part.args)},
            **part.keywords,
        }
    elif inspect.isfunction(part):
        names = inspect.getclosurevars(part)
        defaults = {name: own.default for name, own in inspect.signature(part).parameters.items()}
        held = {**names.globals, **names.nonlocals, **defaults}
    elif callable(part) and not isinstance(part, type):
        held = getattr(part, "__dict__", {})
    found: dict[str, nn.Module] = {}
    for name, value in sorted(held.items()):
        if isinstance(value, nn.Module):
            found[name] = value
        elif isinstance(value, list | tuple):
            found |= {f"{name}{i}": item for i, item in enumerate(value[:100]) if isinstance(item, nn.Module)}
        elif id(value) not in seen and not str(getattr(value, "__module__", "")).startswith("torch"):
            found |= modules_in(value, seen | {id(value)}) if len(seen) < 2 else {}
    return found


def parameters_of(model: nn.Module) -> list[Parameter]:
    """A `forward(*args, **kwargs)` is taken to hand them on to the first submodule that names its own."""
    if isinstance(model, torch.jit.ScriptModule):
        return [
            Parameter(own.name, Parameter.KEYWORD_ONLY, default=None)
            if own.has_default_value()
            else Parameter(own.name, Parameter.KEYWORD_ONLY)
            for own in cast(Any, model.forward).schema.arguments[1:]
        ]
    listed = inspect.signature(model.function if isinstance(model, Function) else model.forward).parameters
    named = [parameter for parameter in listed.values() if parameter.kind not in _VARIADIC]
    if named or not listed:
        return named
    if isinstance(model, HeteroConv):  # it names none, and hands on whatever it gets
        taken = {own.name for conv in model.convs.values() for own in parameters_of(conv)}
        optional = [f"{name}_dict" for name in ("edge_attr", "edge_weight") if name in taken]
        required = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in ("x_dict", "edge_index_dict")]
        return required + [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in optional]
    inner = next(
        (own for child in model.children() if _has_forward(child) and (own := parameters_of(child))), []
    )
    return [own.replace(kind=Parameter.POSITIONAL_ONLY) if own.default is own.empty else own for own in inner]


def _has_forward(module: nn.Module) -> bool:
    """Lightning's own only passes the call up to torch's, which raises."""
    if isinstance(module, torch.jit.ScriptModule):
        return True
    return not getattr(module.forward, "__qualname__", "").startswith(("_forward_unimpl", "LightningModule."))
