"""What PyTorch's tensors, layers and optimisers read and change. None stands for unknown."""

from typing import TYPE_CHECKING

from rlgrade.notebook.selection.heap import CODE, FUNCTION, NOTHING, Link, Thing, Things
from rlgrade.notebook.selection.libraries import words

if TYPE_CHECKING:
    from rlgrade.notebook.selection.calls import Arguments, Calls

LAYER = "<layer>"  # the key of what one of torch's own layers was made from
TRAINED = "<trained>"  # the key of what an optimiser's step changes
CHECKPOINT = "by torch"  # the key of its files, which no network or tensor reads by itself

CHECKPOINTING = words("torch.save torch.load")
ARITHMETIC = words("""torch torch.nn.functional torch.linalg torch.special torch.distributions
    torch.nn.init torch.nn.utils torch.autograd torch.random torch.cuda torch.backends torch.mps""")
SETTINGS = words("set_default_dtype set_default_tensor_type set_default_device")
UNCHANGING = words("""device is_available no_grad enable_grad inference_mode set_grad_enabled Size
    is_tensor numel dim finfo""")
# These may return their owner, or share its memory.
VIEWS = words("""to cpu cuda float double half bfloat16 long int bool type type_as detach numpy
    contiguous view_as reshape_as expand expand_as unsqueeze permute t unbind chunk narrow
    unfold unflatten movedim from_numpy as_tensor asarray Tensor FloatTensor DoubleTensor LongTensor
    Variable Parameter reshape squeeze flatten transpose split diagonal broadcast_to""")
COPIES = words("""gather clone clamp clamp_min clamp_max exp log log1p pow sqrt square tanh sigmoid
    relu softmax log_softmax logsumexp masked_fill masked_select index_select scatter mul div sub
    neg matmul mm bmm norm eq ne gt ge lt le logical_not logical_and logical_or minimum maximum flip
    topk repeat_interleave new_zeros new_ones new_full new_tensor log_prob entropy rsample""")
PARTS = words("parameters named_parameters state_dict children modules buffers")
USE_GRADIENTS = words("backward zero_grad clip_grad_norm_ clip_grad_value_")


def function(calls: "Calls", dotted: str, args: "Arguments") -> Things | None:
    heap, (home, _, name) = calls.heap, dotted.rpartition(".")
    inside = heap.within(args.all)
    data = {thing for thing in inside if thing.kind not in CODE}
    if dotted in CHECKPOINTING:
        heap.get({heap.files})
        heap.change([heap.files] if name == "save" else [], Link.MAY_CHANGE, CHECKPOINT)
    if name in UNCHANGING or name in SETTINGS or dotted == "torch.save":
        heap.change([heap.settings] if name in SETTINGS else [])
        return NOTHING
    calls.draw(seeds="seed" in name or name == "set_rng_state")
    if home == "torch.optim":
        heap.put(optimizer := heap.new(args.site, "unknown", data), TRAINED, data | {optimizer})
        return {optimizer}
    if home == "torch.nn" and name not in VIEWS:
        held = {t for t in inside if "Parameter" in name or t.code or _is_network(calls, t)}
        heap.put(layer := heap.new(args.site, "unknown", held), LAYER, held | {layer})
        return {layer}
    is_arithmetic = home in ARITHMETIC or home.rpartition(".")[0] in ARITHMETIC - {"torch"}
    runs_code = name in ("load", "compile") or any(t.code or t in calls.instances for t in args.all)
    if runs_code or not (is_arithmetic or name in VIEWS):
        return None
    if name in USE_GRADIENTS:
        use_gradients(calls)
    changed = data if name.endswith("_") or "inplace" in args.named else NOTHING
    heap.change(changed | args.named.get("out", NOTHING))
    heap.change(args.named.get("generator", NOTHING), Link.DRAWS)
    is_view = name in VIEWS or changed or "distributions" in home
    return {heap.new(args.site, "array"), *(data if is_view else NOTHING)}


def method(calls: "Calls", owners: Things, name: str, args: "Arguments") -> Things | None:
    heap = calls.heap
    if name == "step" and (optimizers := {owner for owner in owners if TRAINED in owner.parts}):
        use_gradients(calls)
        heap.may_change(NOTHING.union(*(heap.local(owner, TRAINED) for owner in optimizers)))
    if name in ("__call__", "train", "eval") and all(_is_network(calls, o) for o in owners):
        heap.change(owners, Link.MAY_CHANGE)
        return _forward(calls, owners, args) if name == "__call__" else owners
    is_in_place = name == "load_state_dict" or (name.endswith("_") and not name.startswith("_"))
    if not (calls.uses_torch and (is_in_place or name in VIEWS | COPIES | PARTS | USE_GRADIENTS)):
        return None
    heap.within(args.all)
    inside = {thing for thing in heap.within(owners) if thing.kind not in CODE}
    if name in USE_GRADIENTS:
        use_gradients(calls)
    elif is_in_place or args.discarded:
        heap.change(inside, Link.MAY_CHANGE)
    elif name in VIEWS:  # a network is converted in place
        heap.change((owner for owner in owners if _is_network(calls, owner)), Link.MAY_CHANGE)
    if name in PARTS:
        return {heap.new(args.site, "unknown", inside)}
    return owners if is_in_place or name in VIEWS else {heap.new(args.site, "array")}


def use_gradients(calls: "Calls") -> None:
    """Like a generator's state, they carry over between statements, but not into a check's call."""
    calls.heap.get({calls.heap.gradients})
    calls.heap.change({calls.heap.gradients}, Link.DRAWS)


def _is_network(calls: "Calls", thing: Thing) -> bool:
    return LAYER in thing.parts or (calls.uses_torch and calls.has_own(thing, "forward"))


def _forward(calls: "Calls", networks: Things, args: "Arguments") -> Things:
    heap = calls.heap
    heap.effects.busy = True
    calls.draw(seeds=False)
    heap.within(args.all)
    held = NOTHING.union(*(heap.local(network, LAYER) for network in networks))
    heap.change((thing for thing in held if thing.kind not in CODE), Link.MAY_CHANGE)
    hooks = NOTHING.union(*(heap.local(network, FUNCTION) for network in networks | held))
    own = {thing for thing in networks | held if calls.has_own(thing, "forward")}
    code = calls.attribute(own, "forward") | hooks
    results = calls.call(code, args) if heap.once((args.site, frozenset(code))) else NOTHING
    return results | {heap.new(args.site, "array")}
