"""`--debug`: the same workers and tester, taking turns in the main process."""

import contextlib
from functools import partial

import torch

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
        self._undo = contextlib.ExitStack()

    def start(self) -> None:
        self._undo.callback(torch.set_num_threads, torch.get_num_threads())
        self._undo.enter_context(torch.random.fork_rng(devices=[]))
        torch.set_num_threads(1)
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

    def dismiss(self) -> None:
        with self._undo:
            while self.roles:
                self.roles.popitem()[1].close()
