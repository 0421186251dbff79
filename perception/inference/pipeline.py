"""Many images through a network: threads prepare and finish them while it runs, and it takes them in batches.

Every stage is a lazy iterator that keeps the order, and holds a few images however many there are.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

import torch

from perception.inference.plans import Forward, Maps, Plan, View
from perception_datasets import InputError

T = TypeVar("T")
U = TypeVar("U")
Failure = InputError | MemoryError
"""What one image can cause. It takes the place of that image's result, and the others go on."""
STAGE_PIXELS = 40_000_000
"""The most that the images in one stage have together, unless there is only one."""
MAX_THREADS = 8
"""Of one stage. More would mostly wait for Python's lock."""
GPU_BATCH = 8


@dataclass(frozen=True)
class Item(Generic[T]):
    """One image on its way."""

    value: T | Failure
    area: int = 0
    """Its pixels, where they are known."""
    key: Any = None
    """The caller's own, by which it knows the result."""

    def mapped(self, work: Callable[[T], U]) -> "Item[U]":
        result = self.value if isinstance(self.value, Failure) else attempt(work, self.value)
        return Item(result, self.area, self.key)

    def result(self) -> T:
        if isinstance(self.value, Failure):
            raise self.value
        return self.value


def attempt(work: Callable[[T], U], value: T) -> U | Failure:
    try:
        return work(value)
    except (InputError, MemoryError) as error:
        return error
    except RuntimeError as error:  # torch has no type for a CPU's lack of memory
        if "memory" not in str(error):
            raise
        return MemoryError(str(error))


def default_batch(device: torch.device | str) -> int:
    """A CPU gains nothing from more than one image."""
    return 1 if torch.device(device).type == "cpu" else GPU_BATCH


def run_plans(
    planners: Iterable[Item[Callable[[], Plan[T]]]], forward: Forward, batch: int, lanes: int = 1
) -> Generator[Item[T], None, None]:
    """The results of the plans that `planners` make.

    `planners` itself runs in the calling thread. So does `forward`, unless several `lanes` call it at once.
    """
    groups = _groups(in_threads(lambda planner: planner(), planners, batch), batch)
    through = partial(_through_network, forward=forward, batch=batch)
    if lanes == 1:
        passed = map(through, groups)
    else:
        jobs = (Item(group, sum(item.area for item in group)) for group in groups)
        passed = map(Item.result, in_threads(through, jobs, threads=lanes))
    return in_threads(lambda finisher: finisher(), chain.from_iterable(passed), batch)


def in_threads(
    work: Callable[[T], U], items: Iterable[Item[T]], batch: int = 1, threads: int | None = None
) -> Generator[Item[U], None, None]:
    """`map`, a few items ahead of its reader. They come or go `batch` at a time."""
    threads = threads or min(torch.get_num_threads(), MAX_THREADS)
    pending: deque[tuple[Future[Item[U]], int]] = deque()
    remaining, pool = iter(items), ThreadPoolExecutor(threads)
    try:
        while True:
            try:
                item = next(remaining, None)
            except Exception:  # what came before the error is still delivered
                yield from (future.result() for future, _ in pending)
                raise
            if item is None:
                break
            while pending and item.area + sum(area for _, area in pending) > STAGE_PIXELS:
                yield pending.popleft()[0].result()
            pending.append((pool.submit(item.mapped, work), item.area))
            if len(pending) >= threads + batch:
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_background(items: Generator[T, None, None], depth: int = 1) -> Generator[T, None, None]:
    """`items`, none of which is None, made by a thread of their own while the reader works on earlier ones."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, items, None) for _ in range(depth))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(pool.submit(next, items, None))
                yield item
        finally:
            for future in pending:
                future.cancel()
            pool.submit(items.close)


def _groups(items: Iterable[Item[T]], batch: int) -> Iterator[list[Item[T]]]:
    group: list[Item[T]] = []
    try:
        for item in items:
            group.append(item)
            if len(group) == batch or sum(each.area for each in group) >= STAGE_PIXELS:
                yield group
                group = []
    except Exception:
        yield group
        raise
    yield group


def _through_network(group: list[Item[Plan[T]]], forward: Forward, batch: int) -> list[Item[Callable[[], T]]]:
    """For each plan, what is left to do once the network has seen its views."""
    by_kind: dict[object, list[View]] = defaultdict(list)
    for view in (view for item in group if isinstance(item.value, Plan) for view in item.value.views):
        by_kind[view.kind].append(view)
    outputs: dict[int, Item[Maps]] = {}
    for views in by_kind.values():
        for start in range(0, len(views), batch):
            some = views[start : start + batch]
            outputs.update(zip(map(id, some), _forward_or_split(some, forward), strict=True))

    def finisher(plan: Plan[T]) -> Callable[[], T]:
        own = [outputs[id(view)].result() for view in plan.views]
        return lambda: plan.finish(own)

    return [item.mapped(finisher) for item in group]


def _forward_or_split(views: list[View], forward: Forward) -> list[Item[Maps]]:
    """A batch that does not fit in memory is halved."""
    outputs = attempt(forward, views)
    if not isinstance(outputs, Failure):
        return [Item(maps) for maps in outputs]
    if len(views) == 1:
        return [Item(outputs)]
    del outputs  # its traceback may hold the activations
    half = len(views) // 2
    return _forward_or_split(views[:half], forward) + _forward_or_split(views[half:], forward)
