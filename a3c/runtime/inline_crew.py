"""`--debug`: the same workers and tester, taking turns in the main process."""

from collections.abc import Iterable
from functools import partial

from a3c.runtime.board import Board
from a3c.runtime.child import build_role, role_name
from a3c.runtime.crew import Receive, crew_rows
from a3c.runtime.job import Job
from a3c.runtime.store import Store
from a3c.runtime.tester import Tester
from a3c.runtime.worker import Worker


class InlineCrew:
    """Nothing is caught or restarted, so an exception reaches the debugger as it is."""

    def __init__(self, job: Job, store: Store, board: Board, receive: Receive) -> None:
        self.job, self.store, self.board, self.receive = job, store, board, receive
        self.roles: dict[int, Worker | Tester] = {}

    def start(self) -> None:
        # The tester comes first: building its agent draws from the generator that workers seed.
        for row in sorted(crew_rows(self.job)):
            send = partial(self.receive, role_name(row))
            self.roles[row] = build_role(row, self.job, self.store, self.board, send)

    def alive(self) -> list[int]:
        return list(self.roles)

    def tick(self, seconds: float) -> None:
        for row, role in list(self.roles.items()):
            if not role.work():
                self.roles.pop(row).close()

    def dismiss(self, rows: Iterable[int]) -> None:
        for row in rows:
            self.roles.pop(row).close()
