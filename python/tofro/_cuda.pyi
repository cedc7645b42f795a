from tofro._arrays import Batch

def workspace_bytes(batch: Batch, goal: int, /) -> int: ...
def compute(
    batch: Batch,
    goal: int,
    loss: int,
    values: int | None,
    strides: tuple[int, int, int],
    scale: int | None,
    workspace: int,
    workspace_bytes: int,
    stream: int,
    /,
) -> None: ...
def rescale(values: Batch, scale: int, stream: int, /) -> None: ...
