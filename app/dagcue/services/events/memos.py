"""The memos that one delivery of a hook, or one message of a queue, leaves for a later one."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from dagcue.core.hooks.base import Memo
from dagcue.core.hooks.sanitize import hide_secrets
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import hook_memos
from dagcue.store.database import Transaction


class Memos:
    """Access to the memos of one hook or queue. A transaction begins if needed, and ends with `stack`."""

    def __init__(self, rt: Runtime, name: str, secrets: Sequence[str], stack: ExitStack) -> None:
        self._rt, self._name, self._secrets, self._stack = rt, name, secrets, stack
        self._begun: Transaction | None = None

    @property
    def _tx(self) -> Transaction:
        if self._begun is None:
            self._begun = self._stack.enter_context(self._rt.db.write())
        return self._begun

    def get(self, kind: str, key: str) -> Any:
        with self._rt.db.read() as tx:
            return hook_memos.get(tx, self._name, kind, key)

    def get_locked(self, kind: str, key: str) -> Any:
        """Returns a memo's value, after waiting for any delivery on any replica that is changing it."""
        hook_memos.lock(self._tx, self._name, kind, key)
        return hook_memos.get(self._tx, self._name, kind, key)

    def put(self, memo: Memo) -> None:
        """Stores or deletes a memo, and clears out some expired ones."""
        redacted = replace(memo, value=hide_secrets(memo.value, self._secrets))
        hook_memos.put(self._tx, self._name, redacted)
        hook_memos.remove_expired(self._tx)
