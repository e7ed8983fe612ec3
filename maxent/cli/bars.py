"""Progress bars, drawn on a terminal for work that turns out to be long."""

from collections.abc import Iterator
from contextlib import contextmanager

from maxent import progress
from maxent.cli.console import inert, standard_error

_SECONDS_UNSEEN = 0.4


@contextmanager
def progress_bars() -> Iterator[None]:
    if not standard_error().is_interactive:
        yield
        return
    from rich.console import RenderableType
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    class Bars(Progress):
        def get_renderables(self) -> Iterator[RenderableType]:
            yield self.make_tasks_table(task for task in self.tasks if (task.elapsed or 0) > _SECONDS_UNSEEN)

    bars = Bars(
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=standard_error(),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    @contextmanager
    def listener(description: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(inert(description), total=total, note="")

        def advance(amount: int = 1, note: str = "") -> None:
            bars.update(task, advance=amount, note=inert(note))

        # The display runs only while there is a task, so that results are never drawn over.
        bars.start()
        try:
            yield advance
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    with progress.listening(listener):
        yield
